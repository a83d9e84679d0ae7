apiVersion: v1
kind: Namespace
metadata: {name: pond-system}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ponds.pond.test}
spec:
  group: pond.test
  names: {kind: Pond, plural: ponds}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: manager, namespace: pond-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pond-role}
rules:
- {apiGroups: [pond.test], resources: [ponds, ponds/status], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pond-binding}
roleRef: {kind: ClusterRole, name: pond-role }
subjects:
- {kind: ServiceAccount, name: manager, namespace: pond-system}
---
apiVersion: v1
kind: Service
metadata: {name: hooks, namespace: pond-system}
spec:
  selector: {app: pond}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pond, namespace: pond-system}
spec:
  selector: {matchLabels: {app: pond}}
  template:
    metadata: {labels: {app: pond, tier: system}}
    spec:
      serviceAccountName: manager
      containers:
      - name: manager
        image: registry.test/pond/controller:v1.2.0
        ports: [{name: webhook, containerPort: 9443}]
        volumeMounts: [{name: cert, mountPath: /certs}]
      volumes:
      - {name: cert, secret: {secretName: pond-tls}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: pond-system}
spec:
  dnsNames: [hooks.pond-system.svc]
  issuerRef: {kind: Issuer, name: own}
  secretName: pond-tls
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: own, namespace: pond-system}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: pond
  annotations: {cert-manager.io/inject-ca-from: pond-system/serving}
webhooks:
- clientConfig:
    service: {name: hooks, namespace: pond-system}
