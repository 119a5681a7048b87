apiVersion: v1
kind: Service
metadata:
  name: qconv
spec:
  # Headless, so that clients see every replica and balance calls. A cluster IP
  # would balance only connections, and gRPC keeps one.
  clusterIP: None
  ports:
    - name: grpc
      appProtocol: grpc
      port: 50051
      targetPort: grpc
    - name: http
      appProtocol: http
      port: 8000
      targetPort: http
