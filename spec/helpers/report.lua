-- busted's output: a line for each file, then each failure, then "N passed, N failed".
return function(options)
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base"()
  local file_started_at

  local function print_problems(label, problems)
    for _, problem in ipairs(problems) do
      print(("\n%s: %s\n%s"):format(label, problem.name, problem.message))
      if options.verbose and problem.trace and problem.trace.traceback then
        print(problem.trace.traceback)
      end
    end
  end

  local function on(event, action)
    busted.subscribe(event, function(...)
      action(...)
      io.stdout:flush()
      return nil, true
    end)
  end

  on({ "file", "start" }, function(file)
    file_started_at = busted.monotime()
    io.write(file.name, " ")
  end)
  on({ "test", "end" }, function(_, _, status)
    io.write(({ success = ".", pending = "s" })[status] or "F")
  end)
  on({ "file", "end" }, function()
    print((" %.1f s"):format(busted.monotime() - file_started_at))
  end)
  on({ "exit" }, function()
    print_problems("FAILED", handler.failures)
    print_problems("ERROR", handler.errors)
    local failed, skipped = handler.failuresCount + handler.errorsCount, handler.pendingsCount
    local rest = skipped > 0 and (", %d skipped"):format(skipped) or ""
    print(("\n%d passed, %d failed%s"):format(handler.successesCount, failed, rest))
  end)

  return handler
end
