# Three teams on a pool of about 64 CPUs. docs/queue-file.md explains every key.
#   muster queue check examples/queues.yaml
partitions:
  - name: default
    placementrules:
      # The queue that the job asks for, if it exists and admits the submitter.
      - name: provided
      # Otherwise a queue of the submitter's own, under root.personal.
      - name: user
        create: true
        parent: {name: fixed, value: root.personal}
    queues:
      - name: root
        adminacl: " ops" # After the space come groups.
        queues:
          # Borrows whatever is idle, and takes its guarantee back quickly.
          - name: builds
            submitacl: "ci developers"
            resources:
              guaranteed: {vcore: 24, memory: 96Gi}
            properties:
              preemption.delay: 10s

          - name: research
            submitacl: " researchers"
            resources:
              guaranteed: {vcore: 24, memory: 96Gi, nvidia.com/gpu: 4}
              max: {vcore: 48}
            properties:
              application.sort.policy: fair
            limits:
              - limit: each researcher
                users: ["*"]
                maxresources: {nvidia.com/gpu: 2}

          - name: reports
            submitacl: " analysts"
            maxapplications: 4
            resources:
              guaranteed: {vcore: 8, memory: 32Gi}
            properties:
              muster.rate: "20" # Starts a second, to spare the database.

          - name: personal
            parent: true
            submitacl: "*"
            resources:
              guaranteed: {vcore: 8}
              max: {vcore: 16}
            childtemplate:
              resources:
                max: {vcore: 4, memory: 16Gi}
