# One acud on each GPU node. Build the image from the Containerfile, and put its name below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: acud
data:
  acud.conf: |
    [access]
    profile = *

    [monitoring]
    listen = 0.0.0.0:9458
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: acud
  labels:
    app.kubernetes.io/name: acud
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: acud
  template:
    metadata:
      labels:
        app.kubernetes.io/name: acud
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      runtimeClassName: nvidia
      # acud must see who calls it, and who else is on a device.
      hostPID: true
      automountServiceAccountToken: false
      # Running sessions have this long to finish. The node has no service meanwhile.
      terminationGracePeriodSeconds: 600
      containers:
        - name: acud
          image: acu:latest
          imagePullPolicy: IfNotPresent
          command: [acud, --config, /etc/acud/acud.conf]
          env:
            # All devices, without taking any from the scheduler.
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
          securityContext:
            # Each worker moves into the control group of its caller's pod.
            privileged: true
          ports:
            - name: metrics
              containerPort: 9458
          livenessProbe:
            httpGet:
              path: /metrics
              port: metrics
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
          volumeMounts:
            - name: configuration
              mountPath: /etc/acud
              readOnly: true
            - name: socket
              mountPath: /run/acud
            - name: state
              mountPath: /var/lib/acud
            - name: control-groups
              mountPath: /sys/fs/cgroup
      volumes:
        - name: configuration
          configMap:
            name: acud
        - name: socket
          hostPath:
            path: /run/acud
            type: DirectoryOrCreate
        - name: state
          hostPath:
            path: /var/lib/acud
            type: DirectoryOrCreate
        - name: control-groups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
