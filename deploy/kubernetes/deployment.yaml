apiVersion: apps/v1
kind: Deployment
metadata:
  name: warrener
spec:
  replicas: 2
  template:
    spec:
      automountServiceAccountToken: false
      # The Service would otherwise add variables that look like settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: warrener }
      containers:
        - name: warrener
          image: warrener
          envFrom:
            - configMapRef: { name: warrener }
          ports:
            - { name: metrics, containerPort: 8781 }
          # Liveness ignores the broker: the agent reconnects by itself, and a restart would not help.
          livenessProbe:
            httpGet: { path: /-/healthy, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /-/ready, port: metrics }
            periodSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/warrener, readOnly: true }
      volumes:
        - name: secrets
          secret: { secretName: warrener, defaultMode: 0440 }
