/* Creates, patches and lists a custom resource, in the current context. To build it:
 *   cc minimal.c $(pkg-config --cflags --libs klua) */
#include <klua.h>
#include <stdio.h>

static const char script[] =
    "kube:apply(klua.yaml.decode [[\n"
    "apiVersion: apiextensions.k8s.io/v1\n"
    "kind: CustomResourceDefinition\n"
    "metadata: {name: greetings.embed.example.com}\n"
    "spec:\n"
    "  group: embed.example.com\n"
    "  names: {kind: Greeting, plural: greetings}\n"
    "  scope: Namespaced\n"
    "  versions:\n"
    "  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema:\n"
    "      {type: object, properties: {text: {type: string}}}}}]])\n"
    "local Greeting = kube:resource 'embed.example.com/v1/Greeting'\n"
    "Greeting:create { metadata = { name = 'first' }, text = 'hello' }\n"
    "Greeting:patch('first', { text = 'hello from C' })\n"
    "for greeting in Greeting:each() do print(greeting.metadata.name, greeting.text) end\n"
    "Greeting:delete 'first'\n";

int main(void) {
  klua_host *host = klua_new();
  if (!host)
    return 1;
  klua_status status = klua_run_string(host, script, "minimal");
  if (status != KLUA_OK)
    fprintf(stderr, "%s\n", klua_error(host));
  klua_free(host);
  return status != KLUA_OK;
}
