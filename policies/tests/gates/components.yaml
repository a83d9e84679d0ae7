apiVersion: v1
kind: Namespace
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-pond
  name: pond-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    cert-manager.io/inject-ca-from: pond-system/serving-cert
  labels:
    cluster.x-k8s.io/provider: infrastructure-pond
    cluster.x-k8s.io/v1beta2: v1alpha1_v1beta1
  name: pondclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: PondCluster
    plural: pondclusters
  scope: Namespaced
  versions:
  - {name: v1alpha1, served: true, storage: false}
  - name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          image:
            description: The image of a virtual machine.
            type: string
        type: object
    served: true
    storage: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-pond
  name: pond-controller-manager
  namespace: pond-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app: pond
  template:
    metadata:
      labels:
        app: pond
    spec:
      containers:
      - name: manager
        image: registry.test/pond/controller:v1.2.0
        args:
        - --leader-elect
        - --v=${POND_LOG_LEVEL:=2}
        - --feature-gates=Ripples=${EXP_RIPPLES:=false},Lilies=true
