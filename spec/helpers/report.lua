-- busted's output: a line for each file. scripts/busted.lua prints the failures and the total.
local worker = require "spec.helpers.worker"

return function(options)
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base"()
  local file_name, file_started_at, marks, skipped_because

  local function add_problems(texts, label, problems)
    for _, problem in ipairs(problems) do
      local text = ("%s: %s\n%s"):format(label, problem.name, problem.message)
      if options.verbose and problem.trace and problem.trace.traceback then
        text = text .. "\n" .. problem.trace.traceback
      end
      table.insert(texts, text)
    end
  end

  ---Also called along the way, so that a crash loses nothing.
  local function save(finished)
    local problems = {}
    add_problems(problems, "FAILED", handler.failures)
    add_problems(problems, "ERROR", handler.errors)
    worker.save {
      passed = handler.successesCount,
      skipped = handler.pendingsCount,
      problems = problems,
      file = file_name,
      finished = finished,
    }
  end

  local function on(event, action)
    busted.subscribe(event, function(...)
      action(...)
      return nil, true
    end)
  end

  on({ "file", "start" }, function(file)
    if worker.take(file.name) then
      file_name, file_started_at, marks, skipped_because = file.name, busted.monotime(), "", ""
      save()
    end
  end)
  on({ "test", "end" }, function(spec, _, status)
    local need = status == "pending" and spec.name:match " %((needs .*)%)$"
    skipped_because = need and (" (skipped: %s)"):format(need) or skipped_because
    marks = marks .. (({ success = ".", pending = "s" })[status] or "F")
    save()
  end)
  on({ "file", "end" }, function()
    if file_name then
      -- In one write, as other workers print too.
      local seconds = busted.monotime() - file_started_at
      io.write(("%s %s %.1f s%s\n"):format(file_name, marks, seconds, skipped_because))
      io.stdout:flush()
      file_name = nil
      save()
    end
  end)
  on({ "exit" }, function()
    save(true)
  end)

  return handler
end
