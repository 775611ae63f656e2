# A CPU-only head with a persistent disk, and from 0 to 4 workers of one GPU each. It needs the KubeRay operator.
# Push the Dockerfile's image to your registry and name it below, in both places.
#
#   kubectl create secret generic toprung-token --from-file=auth_token=$HOME/.ray/auth_token
#   kubectl apply -f kuberay.yaml
#   kubectl port-forward service/toprung-head-svc 8265
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: toprung-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 100Gi
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: toprung
spec:
  rayVersion: "2.61.0"
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
  authOptions:
    mode: token
    secretName: toprung-token
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        securityContext:
          fsGroup: 1000
        containers:
          - name: head
            image: toprung:latest
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "4", memory: 8Gi}
            volumeMounts:
              - {name: runs, mountPath: /runs}
        volumes:
          - name: runs
            persistentVolumeClaim:
              claimName: toprung-runs
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: toprung:latest
              resources:
                requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
