# Four shards with two replicas each, and two fronts. docs/scaling.md says what it needs first.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  # KubeRay keeps Ray's token in a Secret of this name, so it must not be that of ours, "enfold".
  name: enfold-ray
spec:
  rayVersion: "2.61.0" # as in the image. KubeRay refuses authOptions without it.
  authOptions: { mode: token }
  headGroupSpec:
    # Shards go only to nodes that have CPUs.
    rayStartParams: { num-cpus: "0", include-dashboard: "false" }
    template:
      spec:
        containers:
          - name: ray
            image: &image enfold:ray
            env:
              - &no_reports { name: RAY_USAGE_STATS_ENABLED, value: "0" }
            resources:
              requests: { cpu: "1", memory: 2Gi }
              limits: { memory: 2Gi }
            # KubeRay's own probes ask Ray's dashboard, which the image leaves out.
            readinessProbe: { tcpSocket: { port: 6379 } }
            livenessProbe: { tcpSocket: { port: 6379 }, initialDelaySeconds: 60 }
  workerGroupSpecs:
    - groupName: shards
      # With one node more than a shard has replicas, a lost replica always has a place to go.
      replicas: 4
      minReplicas: 4
      maxReplicas: 4
      rayStartParams: { node-manager-port: "6700", object-store-memory: "1000000000" }
      template:
        metadata:
          labels: { enfold: shards }
        spec:
          # Ray keeps replicas in different pods, and this keeps the pods on different machines.
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: { enfold: shards }
          containers:
            - name: ray
              image: *image
              env: [*no_reports]
              resources:
                requests: { cpu: "4", memory: 16Gi }
                limits: { cpu: "4", memory: 16Gi }
              readinessProbe: &node_answers { tcpSocket: { port: 6700 }, initialDelaySeconds: 20 }
              livenessProbe: *node_answers
              volumeMounts:
                - { name: data, mountPath: /data }
          volumes:
            - { name: data, emptyDir: {} } # only a cache of what PostgreSQL holds
    - groupName: fronts
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: { num-cpus: "0", node-manager-port: "6700", object-store-memory: "1000000000" }
      template:
        metadata:
          labels: { enfold: fronts }
        spec:
          # A front joins the cluster through a node beside it. It finds that node among the
          # processes that it can see, and the node's sockets in /tmp/ray.
          shareProcessNamespace: true
          containers:
            - name: ray
              image: *image
              env: [*no_reports]
              resources:
                requests: { cpu: 250m, memory: 2Gi }
                limits: { memory: 2Gi }
              readinessProbe: *node_answers
              livenessProbe: *node_answers
              volumeMounts:
                - { name: ray, mountPath: /tmp/ray }
            - name: enfold
              image: *image
              args: [serve, --host, 0.0.0.0, --ray, "enfold-ray-head-svc:6379", --shards, "4", --replicas, "2"]
              # KubeRay gives the token only to a pod's first container.
              env:
                - *no_reports
                - { name: RAY_AUTH_MODE, value: token }
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: { name: enfold-ray, key: auth_token }
              envFrom:
                - secretRef: { name: enfold } # ENFOLD_DATABASE_URL, ENFOLD_API_KEY, ENFOLD_READ_KEY
              ports:
                - { name: http, containerPort: 8000 }
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { memory: 4Gi }
              readinessProbe: { httpGet: { path: /readyz, port: http } }
              startupProbe: { httpGet: { path: /livez, port: http }, failureThreshold: 30 }
              livenessProbe: { httpGet: { path: /livez, port: http } }
              volumeMounts:
                - { name: ray, mountPath: /tmp/ray }
                - { name: data, mountPath: /data }
          volumes:
            - { name: ray, emptyDir: {} }
            - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: enfold
spec:
  selector: { enfold: fronts }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
# Ray's token travels unencrypted and lets its holder run code, so only the cluster's pods may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: enfold
spec:
  podSelector: &cluster
    matchLabels: { ray.io/cluster: enfold-ray }
  ingress:
    - from:
        - podSelector: *cluster
    - ports:
        - { port: 8000 }
