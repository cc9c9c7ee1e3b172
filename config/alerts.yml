# Prometheus alert rules for machines that run `sigpiped-ctl metrics --listen`.
groups:
  - name: sigpipe
    rules:
      - alert: SigpipeDown
        expr: sigpipe_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "sigpiped does not answer on {{ $labels.instance }}"

      - alert: SigpipeResultsInDoubt
        expr: sigpipe_doubted_frames > 0
        labels: {severity: critical}
        annotations:
          summary: "An engine failed its self-test after publishing {{ $labels.stream }}"

      - alert: SigpipePipelineDisabled
        expr: sigpipe_disabled == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is disabled on {{ $labels.instance }}"

      - alert: SigpipeLosingFrames
        expr: increase(sigpipe_lost_frames_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} loses frames: {{ $labels.cause }}"

      # A consumer that lagged behind a live source or was dropped, or a restart of the daemon.
      - alert: SigpipeConsumerLosingFrames
        expr: increase(sigpipe_dropped_frames_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A consumer of {{ $labels.stream }} loses frames"

      - alert: SigpipeProducerDied
        expr: increase(sigpipe_aborted_producers_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The producer of {{ $labels.stream }} died or aborted on {{ $labels.instance }}"

      # No engine, the CPU in place of the GPU, a silent producer, or a stream held back.
      - alert: SigpipeUnwell
        expr: sigpipe_problems{cause=~"engine|degraded|stall|held"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "sigpiped-ctl health on {{ $labels.instance }} reports: {{ $labels.cause }}"

      - alert: SigpipeEngineKeepsFailing
        expr: increase(sigpipe_engine_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} engine on {{ $labels.instance }} keeps being replaced"

      # Set the bound to what your instrument can bear.
      - alert: SigpipeSlow
        expr: histogram_quantile(0.99, rate(sigpipe_latency_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "1% of the frames of {{ $labels.stream }} take over 100 ms"
