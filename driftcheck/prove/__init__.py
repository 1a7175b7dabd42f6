"""Test findings on a real, throw-away Kubernetes API server, for --prove.

server.py starts etcd and kube-apiserver on loopback. Start reading at trials.py, which sends the same object under both
CRDs, and verdicts.py, which says whether the two answers confirm a finding. rehearsal.py has the real helm install and
upgrade a chart on that server.
"""
