module GoalwardHooks
  # test-unit, which much of Ruby's own library uses.
  module ForTestUnit
    # Hears of each fault, and then of the end of the test that it belongs to.
    class Listener
      def initialize(log)
        @log = log
        @faults = []
      end

      def attach_to_mediator(mediator)
        mediator.add_listener(::Test::Unit::TestResult::FAULT) { |fault| @faults << fault }
        mediator.add_listener(::Test::Unit::TestCase::FINISHED_OBJECT) { |test| report(test) }
      end

      # Whether something failed outside any test, as a class's `shutdown` may.
      def stray_faults?
        !@faults.empty?
      end

      private

      def report(test)
        kinds = @faults.map { |fault| fault.class.name.split("::").last }
        result = (kinds & %w[Omission Pending]).empty? ? "passed" : "skipped"
        result = "failed" unless (kinds & %w[Failure Error]).empty?
        errors = @faults.grep(::Test::Unit::Error).map(&:exception)
        location = test[:source_location] || test.class.instance_method(test.method_name).source_location
        @log.add_method(test.class.name, test.local_name, location, result, errors)
        @faults.clear
      end
    end

    def run
      Log.during do |log|
        next super unless log

        listener = Listener.new(log)
        listeners << listener
        passed = super
        (log.finish && !listener.stray_faults?) || passed
      end
    end

    ::Test::Unit::AutoRunner.prepend(self)
  end
end
