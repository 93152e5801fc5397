# All that a Muster server needs in order to run fleets in one namespace:
#
#     kubectl apply --namespace ci --filename examples/kubernetes-rbac.yaml
#
# Run the server as this service account, or put a token of it in a kubeconfig.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster
subjects:
  - kind: ServiceAccount
    name: muster
