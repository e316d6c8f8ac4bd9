module GoalwardHooks
  # One run of one runner: what goalward asked of it, and the log of its results.
  class Log
    MISSING = [LoadError, SyntaxError, Errno::ENOENT].freeze

    # Yields a log, or nothing to a runner that a test has started. Results are written even if the block exits.
    def self.during
      folder = ENV.delete("GOALWARD_TESTS")
      return yield(nil) unless folder

      begin
        log = new(folder)
        yield(log)
      ensure
        log.write if log
        ENV["GOALWARD_TESTS"] = folder # the same program may start another run
      end
    end

    def initialize(folder)
      settings = File.read("#{folder}/runners.json", encoding: "UTF-8")
      @workspace = File.realpath(setting(settings, "workspace"))
      @excused = Regexp.new(setting(settings, "excused"))
      @process = Process.pid
      @file = File.open("#{folder}/tests-#{@process}-#{Random.new_seed}.jsonl", "ab")
      @directory = Dir.pwd
      @entries = []
      @complete = false
    end

    # The file's path in the workspace, or nil if it lies elsewhere.
    def place(path)
      full = File.expand_path(path, @directory).dup.force_encoding("UTF-8")
      full[(@workspace.size + 1)..-1] if full.start_with?("#{@workspace}/")
    end

    # Tests of one name are numbered in the log's order. `order` keeps that the same when tests run at random.
    def add(id, result, order = [], errors = [])
      result = "error" if result == "failed" && errors.any? { |error| MISSING.any? { |kind| kind === error } }
      @entries << [id.dup.force_encoding("UTF-8").scrub, order, result]
    end

    # The same for a runner whose tests are methods. `location` is the method's file and line.
    def add_method(owner, name, location, result, errors)
      file, line = location
      add("#{place(file.to_s) || 'ruby'}::#{owner}::#{name}", result, [line.to_i], errors)
    end

    # Marks the run as complete, and tells whether it failed only in excused tests.
    def finish
      @complete = true
      failures = @entries.select { |_, _, result| %w[failed error].include?(result) }
      !failures.empty? && failures.all? { |id, _, _| @excused =~ id }
    end

    def write
      return unless Process.pid == @process # a test has forked

      @entries.sort.each { |id, _, result| @file.write(%(["#{escaped(id)}", "#{result}"]\n)) }
      @file.write("null\n") if @complete
      @file.close
    end

    private

    def setting(json, key)
      json[/"#{key}":"((?:[^"\\]|\\.)*)"/, 1].gsub(/\\(["\\])/, '\1')
    end

    def escaped(text)
      text.gsub(/["\\\x00-\x1f]/) { |letter| format("\\u%04x", letter.ord) }
    end
  end
end
