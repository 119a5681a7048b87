apiVersion: apps/v1
kind: Deployment
metadata:
  name: qconv
spec:
  replicas: 2
  # A rollout must not wait for a spare GPU.
  strategy:
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0
  template:
    spec:
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: server
          env:
            # Hides POCL, so that a pod without its driver fails to start
            # instead of serving slowly. NVIDIA's loader takes only a folder,
            # and needs the slash.
            - name: OCL_ICD_VENDORS
              value: /etc/OpenCL/nvidia/
            - name: QCONV_REQUIRE_DEVICE
              value: "true"
          resources:
            limits:
              nvidia.com/gpu: 1
