# What a program that starts workspaces needs. Apply it in a namespace that holds nothing
# else: whoever may create Jobs in a namespace can read all of its Secrets.
#
#   kubectl create namespace agents
#   kubectl label namespace agents pod-security.kubernetes.io/enforce=restricted
#   kubectl apply -n agents -f kube/deploy/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: loomtools-client
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: loomtools-client
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [create]
  # To say why a pod was refused, as by a quota.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: loomtools-client
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: loomtools-client
subjects:
  - kind: ServiceAccount
    name: loomtools-client
