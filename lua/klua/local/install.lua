-- Fills klua's cache with the programs of a control plane.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local folders = require "klua.local.folders"
local janitor = require "klua.local.janitor"
local programs = require "klua.local.programs"
local sys = require "klua.native.sys"

local install = {}

local NEEDED = { "etcd", "kube-apiserver", "kubectl" }
local CONDA_PACKAGES = { "etcd", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3" }
local ARCHIVE_URL = "https://github.com/kubernetes-sigs/controller-tools/releases/download/"
  .. "envtest-v1.34.1/envtest-v1.34.1-linux-%s.tar.gz"
local DOWNLOAD = { timeout = 1800, max_size = 512 << 20 }

---@class klua.Archive
---@field url string
---@field sha512 string

---@type table<string, klua.Archive> By `uname -m`.
local ARCHIVES = {
  x86_64 = {
    url = ARCHIVE_URL:format "amd64",
    sha512 = "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0"
      .. "f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
  },
  aarch64 = {
    url = ARCHIVE_URL:format "arm64",
    sha512 = "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63"
      .. "d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
  },
}

---@param argv string[]
---@param work string
local function run(argv, work)
  local log = work .. "/log"
  local process <close> = sys.spawn(argv, { cwd = work, stdout = log, stderr = log })
  local status = process:wait()
  if status ~= 0 then
    errors.raise("Failed", "%s ended with status %d%s", argv[1], status, programs.log_tail(log))
  end
end

---@param micromamba string
---@param work string
---@param prefix string
local function from_conda(micromamba, work, prefix)
  core.notice(("installing %s from conda-forge"):format(table.concat(CONDA_PACKAGES, ", ")))
  -- With a root of its own, micromamba's downloads go when the work folder does.
  -- stylua: ignore
  run({
    micromamba, "create", "--yes", "--quiet", "--root-prefix", work .. "/root", "--prefix", prefix,
    "--override-channels", "-c", "conda-forge", table.unpack(CONDA_PACKAGES),
  }, work)
end

---@param archive klua.Archive?
---@param work string
---@param prefix string
local function from_archive(archive, work, prefix)
  if not archive then
    local format =
      "there is no control plane to download for %s; put etcd and kube-apiserver on PATH"
    errors.raise("Config", format, (sys.machine()))
    return
  end
  core.notice("downloading " .. archive.url)
  local bytes = sys.fetch(archive.url, DOWNLOAD)
  if sys.hash("sha512", bytes) ~= archive.sha512 then
    errors.raise("Failed", "%s has the wrong SHA-512 checksum; nothing was installed", archive.url)
  end
  sys.write(work .. "/archive", bytes)
  sys.mkdir(prefix .. "/bin")
  -- The programs lie some folders deep.
  -- stylua: ignore
  run({
    "tar", "-xzf", "archive", "--no-same-owner", "--transform=s|.*/||", "-C", "prefix/bin",
  }, work)
end

---@param prefix string
---@return string? name
local function first_missing(prefix)
  for _, name in ipairs(NEEDED) do
    local info = sys.stat(prefix .. "/bin/" .. name)
    if not (info and info.executable) then
      return name
    end
  end
end

---Installs all or nothing, and leaves a complete cache as it is.
---@param archive? klua.Archive In place of the upstream one.
---@return string folder Where the programs are.
function install.run(archive)
  local cache, _ <close> = folders.claim(folders.cache())
  local target = cache .. "/" .. programs.CACHE_NAME
  if not first_missing(target) then
    core.notice "the control plane is already installed"
    return target .. "/bin"
  end
  local work = sys.temp_dir("download-", cache)
  local _ <close> = janitor.watch(work)
  local micromamba, prefix = programs.on_path "micromamba", work .. "/prefix"
  if micromamba then
    from_conda(micromamba, work, prefix)
  else
    from_archive(archive or ARCHIVES[sys.machine()], work, prefix)
  end
  local missing = first_missing(prefix)
  if missing then
    errors.raise("Failed", "the download holds no %s; nothing was installed", missing)
  end
  sys.remove(target)
  sys.rename(prefix, target)
  return target .. "/bin"
end

return install
