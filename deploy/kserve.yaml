# An InferenceService picks this with "runtime: kfrt". Put in the name under which you pushed the image.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: kfrt
spec:
  annotations: {prometheus.kserve.io/port: "8080", prometheus.kserve.io/path: /metrics}
  supportedModelFormats:
    - {name: tensorflow, version: "1"}
    - {name: tensorflow, version: "2"}
    - {name: onnx, version: "1"}
  protocolVersions: [v1, v2, grpc-v1, grpc-v2]
  containers:
    - name: kserve-container
      image: kfrt:latest
      args:
        - --model_name={{.Name}}
        - --model_base_path=/mnt/models
        - --rest_api_port=8080
        - --port=9000
        - --enable_batching
        - --log_format=json
      readinessProbe:
        httpGet: {port: 8080, path: /v2/health/ready}
      resources:
        requests: {cpu: "1", memory: 2Gi}
        limits: {cpu: "1", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
