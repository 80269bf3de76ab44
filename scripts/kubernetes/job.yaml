# One load test, shared by several pods. docs/several-machines.md has the steps.
# To change their number, change the three lines marked N.
apiVersion: batch/v1
kind: Job
metadata:
  name: mqbench
spec:
  completionMode: Indexed
  completions: 3 # N
  parallelism: 3 # N
  # A retry would miss the common start. With a limit for each index, a pod that
  # fails, if only by missing a threshold, leaves the others running.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {batch.kubernetes.io/job-name: mqbench}
      containers:
        - name: mqbench
          image: registry.example.com/mqbench:dev # built from the Dockerfile
          workingDir: /results
          # The log ends with the result file, for collect.sh. Everything goes to one
          # stream, since a container's stdout and stderr mix in no fixed order.
          command:
            - sh
            - -c
            - |
              exec 2>&1
              mqbench "$@" -o result.json
              status=$?
              [ ! -f result.json ] || cat result.json
              exit $status
            - sh
          args:
            - run
            - /scenario/scenario.yaml
            - --instance=$(JOB_COMPLETION_INDEX)/3 # N
            - --start-at=$(START_AT)
          env:
            - name: START_AT
              valueFrom:
                configMapKeyRef: {name: mqbench, key: start-at}
            - name: MQBENCH_PASSWORD
              valueFrom:
                secretKeyRef: {name: mqbench, key: password}
          # No CPU limit: throttling would be measured as latency.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scenario, mountPath: /scenario, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - name: scenario
          configMap: {name: mqbench}
        - name: results
          emptyDir: {}
