# The search proxy, which holds the providers' keys. Replace the image, and first create
# its Secret, in another namespace than that of the workspaces:
#
#   kubectl create secret generic loomtools-search \
#     --from-literal=LOOM_SERVER_TOKEN=TOKEN --from-literal=BRAVE_API_KEY=KEY
apiVersion: apps/v1
kind: Deployment
metadata:
  name: loomtools-search
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: loomtools-search}
  template:
    metadata:
      labels: {app.kubernetes.io/name: loomtools-search}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35 # requests in flight get 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: loomtools
          image: IMAGE
          command: [loomtools, serve, "--listen=:8080", --log-level=info]
          envFrom:
            - secretRef: {name: loomtools-search}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: loomtools-search
spec:
  selector: {app.kubernetes.io/name: loomtools-search}
  ports:
    - {name: http, port: 80, targetPort: http}
