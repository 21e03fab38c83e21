# Serves the versions in the folder "model" of the claim "models", which every replica must be able to mount.
# Put in the name under which you pushed the image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kfrt
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: kfrt}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kfrt}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8502"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40 # More than the drain's delay and its timeout together.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kfrt}
      containers:
        - name: kfrt
          image: kfrt:latest
          args:
            - --model_name=model
            - --model_base_path=/models/model
            - --enable_batching
            - --health_port=8502
            - --drain_delay=10s
            - --log_format=json
            # A gRPC client stays on its connection, and would never reach a new replica.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: http, containerPort: 8501}
            - {name: health, containerPort: 8502}
          # The ports open once the first load has ended, which may take ten minutes.
          startupProbe:
            httpGet: {port: health, path: /v2/health/live}
            periodSeconds: 1
            failureThreshold: 630
          readinessProbe:
            httpGet: {port: health, path: /v2/health/ready}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {port: health, path: /v2/health/live}
            timeoutSeconds: 5
          # kfrt takes a thread for each core of the limit. The memory must hold two versions and the requests in flight.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: kfrt
spec:
  selector: {app.kubernetes.io/name: kfrt}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 8501, targetPort: http, appProtocol: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: kfrt
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: kfrt}
  minReplicas: 3
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kfrt
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kfrt}
