module GoalwardHooks
  # Minitest 5 and later.
  module ForMinitest
    class Reporter < ::Minitest::AbstractReporter
      attr_accessor :io # plug-ins expect it of every reporter

      def initialize(log)
        super()
        @log = log
      end

      def record(result)
        verdict = result.passed? ? "passed" : "failed"
        verdict = "skipped" if result.skipped?
        name = result.name.sub(/\Atest_\d{4,}_/, "") # `it` numbers its tests, so a new one would rename the others
        @log.add_method(result.klass, name, result.source_location, verdict, result.failures.map(&:error))
      end
    end

    def run(*)
      Log.during do |log|
        @goalward_log = log
        passed = super
        (log && log.finish) || passed
      end
    end

    # Ours comes last, since a plug-in may replace the reporters before it.
    def init_plugins(options)
      options.delete(:fail_fast) if @goalward_log
      super
      reporter << Reporter.new(@goalward_log) if @goalward_log
    end

    ::Minitest.singleton_class.prepend(self)
  end
end
