apiVersion: apps/v1
kind: Deployment
metadata:
  name: qconv
spec:
  # The autoscaler owns `replicas`.
  # Stock gRPC clients look a name up at most every 30 s. Pods are replaced more
  # slowly than that, so a client always knows one that runs.
  minReadySeconds: 40
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      # Otherwise a Service named qconv-* adds QCONV_* variables, which are flags.
      enableServiceLinks: false
      # Longer than preStop and --shutdown_grace together.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: qconv
      containers:
        - name: server
          image: qconv
          imagePullPolicy: IfNotPresent
          env:
            - name: QCONV_LOG_FORMAT
              value: json
            - name: QCONV_HTTP_LISTEN
              value: 0.0.0.0:8000
            - name: QCONV_METRICS_LISTEN
              value: 0.0.0.0:9090
            # Clients look the Service up again when a connection ends, and so
            # find new replicas.
            - name: QCONV_MAX_CONNECTION_AGE
              value: 2m
            # Open streams stay on the old connection, as tritonclient would not
            # open them again.
            - name: QCONV_MAX_CONNECTION_AGE_GRACE
              value: inf
          ports:
            - name: grpc
              containerPort: 50051
            - name: http
              containerPort: 8000
            - name: metrics
              containerPort: 9090
          resources:
            # The server takes its thread count from the CPU limit, and its
            # default caches and request memory from the memory limit.
            limits:
              cpu: "4"
              memory: 8Gi
          # Allows five minutes for loading --model_dir.
          startupProbe:
            grpc:
              port: 50051
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc:
              port: 50051
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc:
              port: 50051
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Keeps serving while the pod's address leaves DNS.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: cache
              mountPath: /var/cache/qconv
      volumes:
        - name: cache
          emptyDir:
            sizeLimit: 8Gi
