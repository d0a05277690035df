// No exception may leave a callback. This guard turns one into an error that the script can catch.
#include <klua.h>

#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

template <klua_function *function>
static void guarded(void *user, const char *arguments, klua_reply *reply) noexcept {
  try {
    function(user, arguments, reply);
  } catch (const std::exception &problem) {
    klua_reply_error(reply, "HostError", problem.what());
  } catch (...) {
    klua_reply_error(reply, "HostError", "unknown exception");
  }
}

static void owner(void *, const char *arguments, klua_reply *reply) {
  static const std::map<std::string, std::string> owners = {{R"(["nightly"])", "db"}};
  auto found = owners.find(arguments);
  if (found == owners.end())
    throw std::runtime_error("nobody owns it");
  klua_reply_string(reply, found->second.c_str());
}

static const char script[] = R"(
  print(app.owner "nightly")
  local _, err = pcall(app.owner, "weekly")
  print(err.reason, err.message)
)";

int main() {
  std::unique_ptr<klua_host, decltype(&klua_free)> host(klua_new_sandbox(), klua_free);
  if (!host)
    return 1;
  if (klua_register(host.get(), "app.owner", guarded<owner>, nullptr) != KLUA_OK ||
      klua_run_string(host.get(), script, "script") != KLUA_OK) {
    std::cerr << klua_error(host.get()) << '\n';
    return 1;
  }
}
