"""The jobs in the official Python client: JOB NAMESPACE [ARGUMENT]"""
import sys

from kubernetes import client, config, watch

job, namespace = sys.argv[1:3]
config.load_kube_config()
api = client.CustomObjectsApi()
where = ("bench.example.com", "v1", namespace, "records")

if job == "get":
    print(api.get_namespaced_custom_object(*where, "record-1")["spec"]["size"])
elif job == "sum":
    total, token = 0, None
    while token != "":
        page = api.list_namespaced_custom_object(*where, limit=500, _continue=token)
        total += sum(record["spec"]["size"] for record in page["items"])
        token = page["metadata"].get("continue", "")
    print(total)
elif job == "watch":
    total, left = 0, int(sys.argv[3])
    version = api.list_namespaced_custom_object(*where)["metadata"]["resourceVersion"]
    print("watching", file=sys.stderr, flush=True)
    events = watch.Watch().stream(
        api.list_namespaced_custom_object, *where, resource_version=version
    )
    for event in events:
        total, left = total + event["object"]["spec"]["size"], left - 1
        if left == 0:
            break
    print(total)
