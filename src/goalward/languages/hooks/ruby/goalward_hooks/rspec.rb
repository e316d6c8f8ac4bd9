module GoalwardHooks
  # RSpec. Its results are read off the examples when the run has ended.
  module ForRSpec
    RESULTS = { passed: "passed", failed: "failed" }.freeze

    def run(*)
      Log.during do |log|
        next super unless log

        unloaded = ForRSpec.go_on_after_failures(@configuration, @world)
        status = super
        unloaded.each { |file| log.add(log.place(file) || File.basename(file), "error") }
        examples = @world.example_groups.flat_map(&:descendants).flat_map(&:examples)
        examples.each { |example| ForRSpec.report(log, example, @configuration.dry_run?) }
        only_excused = !@world.wants_to_quit && log.finish
        only_excused && !@world.non_example_failure ? 0 : status
      end
    end

    # Returns a list that will hold the files which do not load. RSpec would run no test at all after one of those.
    def self.go_on_after_failures(configuration, world)
      unloaded = []
      configuration.define_singleton_method(:fail_fast) { nil }
      configuration.define_singleton_method(:load_file_handling_errors) do |how, file|
        was_quitting = world.wants_to_quit
        super(how, file)
        if how == :load && world.wants_to_quit && !was_quitting
          unloaded << file
          world.wants_to_quit = false
        end
      end
      unloaded
    end

    def self.report(log, example, is_dry_run)
      file = example.metadata[:rerun_file_path]
      groups = example.example_group.parent_groups.reverse.map(&:description)
      id = "#{log.place(file) || File.basename(file)}::#{[*groups, title(example)].join(' > ')}"
      result = (RESULTS[example.execution_result.status] unless is_dry_run) || "skipped"
      log.add(id, result, example.metadata[:scoped_id].split(":").map(&:to_i), [example.exception])
    end

    # RSpec names a one-liner after its last matcher, which depends on how far it got. Its line of source does not.
    def self.title(example)
      return example.metadata[:description] unless example.metadata[:description_args].join.empty?

      file = example.metadata[:absolute_file_path]
      @lines ||= {}
      @lines[file] ||= File.file?(file) ? File.readlines(file, encoding: "UTF-8") : []
      @lines[file].fetch(example.metadata[:line_number] - 1, "example").scrub.strip
    end

    ::RSpec::Core::Runner.prepend(self)
  end
end
