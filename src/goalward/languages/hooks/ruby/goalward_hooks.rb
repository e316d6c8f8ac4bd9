# Loaded by every Ruby program of a check. It waits for a test runner to be defined, and then attaches that one's hook.
# The hooks require no library: that could activate another version of it than the Gemfile asks for.

if ENV["GOALWARD_TESTS"] && !defined?(GoalwardHooks)
  module GoalwardHooks
    # By the name of a class or module, its hook and a method that shows that it is fully defined.
    waiting = {
      "RSpec::Core::Runner" => ["rspec", :run],
      "Minitest" => ["minitest", :init_plugins],
      "Test::Unit::AutoRunner" => ["test_unit", :run],
    }
    name_of = Module.instance_method(:name)
    WATCHER = TracePoint.new(:end) do |point|
      name = name_of.bind(point.self).call
      hook, needed = waiting[name]
      if hook && point.self.respond_to?(needed)
        waiting.delete(name)
        load "#{__dir__}/goalward_hooks/log.rb" unless defined?(Log)
        load "#{__dir__}/goalward_hooks/#{hook}.rb"
      end
    end
    WATCHER.enable
  end
end
