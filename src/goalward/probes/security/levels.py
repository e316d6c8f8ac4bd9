"""Finding the rule of a SARIF result, and working out the level of a result or a notification.

A level is the item's own, or else the one that its invocation set for the rule, or else the rule's default.
"""

from collections.abc import Sequence

from goalward.probes.security.sarif import Invocation, Level, Notification, Override, Reference, Result, Rule, Run

BY_SEVERITY: list[Level] = ["none", "note", "warning", "error"]


class Descriptors:
    """A run's rules, or its kinds of notification, from the scanner and from its extensions."""

    def __init__(self, of_driver: list[Rule], of_extensions: list[list[Rule]]) -> None:
        self._of_driver = of_driver
        self._of_extensions = of_extensions
        self._by_id: dict[str, Rule] = {}
        for listed in (of_driver, *of_extensions):
            for descriptor in listed:
                self._by_id.setdefault(descriptor.id, descriptor)

    def find(self, reference: Reference) -> Rule:
        """The descriptor that is meant, or an empty one if the log does not describe it."""
        if reference.id and reference.id in self._by_id:
            return self._by_id[reference.id]
        listed = self._of_driver
        if reference.tool_component and 0 <= reference.tool_component.index < len(self._of_extensions):
            listed = self._of_extensions[reference.tool_component.index]
        if 0 <= reference.index < len(listed):
            return listed[reference.index]
        return Rule(reference.id)

    def level(self, descriptor: Rule, overrides: Sequence[Override]) -> Level:
        """The descriptor's level under one invocation's overrides."""
        for override in overrides:
            if override.configuration.level and self.find(override.descriptor) == descriptor:
                return override.configuration.level
        return descriptor.default_configuration.level or "warning"


class Levels:
    """Answers for one run."""

    def __init__(self, run: Run) -> None:
        driver = run.tool.driver
        extensions = run.tool.extensions
        self._invocations = run.invocations or [Invocation()]
        self._rules = Descriptors(driver.rules or [], [one.rules or [] for one in extensions])
        self._notifications = Descriptors(driver.notifications or [], [one.notifications or [] for one in extensions])

    def rule_of(self, result: Result) -> Rule:
        index = max(result.rule_index, result.rule.index)
        return self._rules.find(Reference(result.rule_id or result.rule.id, index, result.rule.tool_component))

    def of_result(self, result: Result) -> Level:
        """A result that does not say which invocation found it gets the most severe level of any."""
        if result.level:
            return result.level
        if result.kind != "fail":
            return "none"
        invocations = self._invocations
        if 0 <= result.provenance.invocation_index < len(invocations):
            invocations = [invocations[result.provenance.invocation_index]]
        rule = self.rule_of(result)
        levels = [self._rules.level(rule, invocation.rule_configuration_overrides) for invocation in invocations]
        return max(levels, key=BY_SEVERITY.index)

    def of_notification(self, notification: Notification, invocation: Invocation) -> Level:
        if notification.level:
            return notification.level
        kind = self._notifications.find(notification.descriptor)
        return self._notifications.level(kind, invocation.notification_configuration_overrides)
