-- Builds C programs against the static library.
local helpers = require "spec.helpers"

local c_program = {}

local PACKAGES = "lua5.4 libcurl libcjson yaml-0.1 libssl libcrypto libpcre2-8"
c_program.CHECKED = "-fsanitize=address,undefined"

---Returns the program's path.
function c_program.compile(source, flags, build)
  local program = helpers.temp_dir() .. "/program"
  local command = 'cc -g -D_GNU_SOURCE -Iruntime/include %s "$0" "$1" -o "$2" '
    .. "$(pkg-config --cflags --libs %s) -lwslay -lhttp_parser -lm -pthread"
  local library = (build or helpers.build) .. "/libklua.a"
  command = command:format(flags or c_program.CHECKED, PACKAGES)
  helpers.output { "sh", "-c", command, source, library, program }
  return program
end

return c_program
