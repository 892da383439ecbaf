# Four shards with two replicas each, and two fronts. docs/shards.md says what it needs first.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: enfold
spec:
  headGroupSpec:
    # Shards go only to nodes that have CPUs.
    rayStartParams: { num-cpus: "0", include-dashboard: "false" }
    template:
      spec:
        containers:
          - name: ray
            image: &image enfold:ray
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
          containers:
            # A front joins the cluster through a node beside it, whose sockets are in /tmp/ray.
            - name: ray
              image: *image
              resources:
                requests: { cpu: 250m, memory: 2Gi }
                limits: { memory: 2Gi }
              readinessProbe: *node_answers
              livenessProbe: *node_answers
              volumeMounts:
                - { name: ray, mountPath: /tmp/ray }
            - name: enfold
              image: *image
              args: [serve, --host, 0.0.0.0, --ray, "enfold-head-svc:6379", --shards, "4", --replicas, "2"]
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
# Whoever reaches Ray's ports can run code, so only the cluster's own pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: enfold
spec:
  podSelector: &cluster
    matchLabels: { ray.io/cluster: enfold }
  ingress:
    - from:
        - podSelector: *cluster
    - ports:
        - { port: 8000 }
