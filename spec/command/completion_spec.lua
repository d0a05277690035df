local helpers = require "spec.helpers"
local klua = require "klua"

local COMPLETIONS = helpers.root .. "/scripts/completion"
local ARN = "arn:aws:eks:eu:1:cluster/a"

local function long_flags()
  local flags = {}
  for flag in helpers.klua({ "--help" }).stdout:gmatch "%-%-%l[%l-]*" do
    flags[#flags + 1] = flag
  end
  assert(#flags > 10)
  return flags
end

local function folder_and_env()
  local contexts = {}
  for i, name in ipairs { "prod", "$(touch hacked)", ARN } do
    contexts[i] = { name = name, context = { cluster = "c" } }
  end
  local folder = helpers.temp_dir {
    config = klua.json.encode { contexts = contexts },
    other = klua.json.encode { contexts = { { name = "staging", context = { cluster = "c" } } } },
    ["report.lua"] = "",
  }
  local path = helpers.build .. ":" .. os.getenv "PATH"
  return folder, { KUBECONFIG = folder .. "/config", PATH = path, TERM = "xterm" }
end

-- What is typed before Tab, and the line afterwards.
local CASES = {
  ["klua --dry"] = "klua --dry-run",
  ["klua -p 1 -o ya"] = "klua -p 1 -o yaml",
  ["klua val"] = "klua validate",
  ["klua -n x rep"] = "klua -n x report.lua",
  ["klua sch"] = "klua schemas",
  ["klua validate --output sa"] = "klua validate --output sarif",
  ["klua apply --pru"] = "klua apply --prune",
  ["klua diff --name x rep"] = "klua diff --name x report.lua",
  ["klua local st"] = "klua local status",
  ["klua validate --crds rep"] = "klua validate --crds report.lua",
  ["klua report.lua --read"] = "klua report.lua --read-only",
  ["klua --context pr"] = "klua --context prod",
  ["klua --context=pr"] = "klua --context=prod",
  ["klua --context arn:aws:e"] = "klua --context " .. ARN,
  ["klua --kubeconfig other --context s"] = "klua --kubeconfig other --context staging",
}

-- Each shell, at a real prompt, logs its line when it gets Ctrl-T.
local SHELLS = {
  bash = {
    command = "bash --noprofile --rcfile rc -i",
    rc = [[source "$COMPLETIONS/klua.bash"
      report() { echo "$READLINE_LINE" >> lines; READLINE_LINE=; }
      bind -x '"\C-t": report']],
  },
  zsh = {
    command = "ZDOTDIR=. zsh -d -i",
    rc = [[cp "$COMPLETIONS/klua.zsh" _klua; fpath=($PWD $fpath); autoload compinit; compinit -u -D
      report() { print -r -- "$BUFFER" >> lines; BUFFER=; }
      zle -N report; bindkey -e; bindkey '^T' report]],
  },
}

for name, shell in pairs(SHELLS) do
  describe(name .. " completion", function()
    it("completes flags, commands, files and contexts, and runs nothing in a name", function()
      local folder, env = folder_and_env()
      env.COMPLETIONS, env.SHELL = COMPLETIONS, "/bin/sh"
      local rc = shell.rc .. "\nPS1='ready> '\n"
      helpers.write_file(folder .. "/rc", rc)
      helpers.write_file(folder .. "/.zshrc", rc)
      local argv = { "script", "-qec", shell.command, "/dev/null" }
      local job = helpers.start(argv, { cwd = folder, env = env, stdin = true })
      job:wait_for "ready> "
      for typed, expected in pairs(CASES) do
        helpers.write_file(folder .. "/lines", "")
        job:write(typed .. "\t\20")
        local line = helpers.eventually(function()
          return helpers.read_file(folder .. "/lines"):match "(.-) ?\n"
        end)
        assert.equal(expected, line)
      end
      assert.is_false(helpers.exists(folder .. "/hacked"))
    end)

    it("knows every flag of --help", function()
      local source = helpers.read_file(("%s/klua.%s"):format(COMPLETIONS, name))
      for _, flag in ipairs(long_flags()) do
        assert.matches(flag, source, 1, true)
      end
    end)
  end)
end

describe("the manual page", function()
  it("formats without a warning, and has every flag of --help", function()
    local page = helpers.run { "groff", "-man", "-ww", "-Tascii", "-P-cbou", "docs/klua.1" }
    assert.equal("", page.stderr)
    for _, flag in ipairs(long_flags()) do
      assert.matches(flag, page.stdout, 1, true)
    end
  end)
end)
