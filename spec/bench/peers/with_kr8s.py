"""The jobs in kr8s: JOB NAMESPACE"""
import sys

import kr8s
from kr8s.objects import new_class

job, namespace = sys.argv[1:3]
Record = new_class("Record", "bench.example.com/v1", namespaced=True, plural="records")

if job == "get":
    print(Record.get("record-1", namespace=namespace).raw["spec"]["size"])
elif job == "sum":
    print(sum(record.raw["spec"]["size"] for record in kr8s.get(Record, namespace=namespace)))
