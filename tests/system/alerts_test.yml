# Cases for `promtool test rules`. Each machine has one trouble, and "well" has none.
rule_files: [../../config/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'sigpipe_strongest_position{instance="worn",stream="alarm",channel="0",unit="Hz"}', values: '87 87 87 stale'}
      - {series: 'sigpipe_strongest_position{instance="worn",stream="alarm",channel="2",unit="Hz"}', values: '_ _ _ 87x5'}
      - {series: 'sigpipe_strongest_position{instance="bumped",stream="alarm",channel="0",unit="Hz"}', values: '_x5 120 stale'}
      - {series: 'sigpipe_detections_total{instance="bumped",stream="alarm"}', values: '0x4 1x3'}
      - {series: 'sigpipe_detections_total{instance="well",stream="alarm"}', values: '9x3 0x4'}
      - {series: 'sigpipe_band_level{instance="loose",stream="bands",channel="1",center="10"}', values: '0.006x8'}
      - {series: 'sigpipe_band_level{instance="loose",stream="bands",channel="1",center="20"}', values: '0.008x8'}
      - {series: 'sigpipe_band_level{instance="well",stream="bands",channel="0",center="10"}', values: '0.006x8'}
      - {series: 'sigpipe_band_level{instance="well",stream="bands",channel="1",center="10"}', values: '0.006x8'}
    alert_rule_test:
      - alertname: SigpipeBearingFault
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: worn, stream: alarm, unit: Hz}
            exp_annotations: {summary: A bearing on worn knocks at 87 Hz}
      - alertname: SigpipeBearingKnocked
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bumped, stream: alarm}
            exp_annotations: {summary: A bearing on bumped has knocked in the last 10 minutes}
      - alertname: SigpipeVibrationHigh
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: loose, stream: bands, channel: "1"}
            exp_annotations: {summary: Channel 1 on loose vibrates at 10.0 mm/s}

  - interval: 1m
    input_series:
      - {series: 'sigpipe_input_examined_samples_total{instance="loud",stream="adc"}', values: '0+1000000x8'}
      - {series: 'sigpipe_input_clipped_samples_total{instance="loud",stream="adc",channel="0"}', values: '0+10x8'}
      - {series: 'sigpipe_input_clipped_samples_total{instance="loud",stream="adc",channel="1"}', values: '0+20000x8'}
      - {series: 'sigpipe_input_level{instance="cut",stream="adc",channel="0"}', values: '0.001x8'}
      - {series: 'sigpipe_input_limit{instance="cut",stream="adc",channel="0"}', values: '490x8'}
      - {series: 'sigpipe_input_level{instance="stuck",stream="floats",channel="0"}', values: '0x8'}
      - {series: 'sigpipe_input_level{instance="well",stream="adc",channel="0"}', values: '0.1x8'}
      - {series: 'sigpipe_input_limit{instance="well",stream="adc",channel="0"}', values: '490x8'}
      - {series: 'sigpipe_levels_fresh{instance="stopped",stream="alarm"}', values: '1 1 0x6'}
      - {series: 'sigpipe_levels_fresh{instance="well",stream="alarm"}', values: '1x6 0 1'}
      - {series: 'sigpipe_up{job="plant",instance="gone"}', values: '1 1 stale'}
      - {series: 'up{job="plant",instance="gone"}', values: '1 1 0x6'}
      - {series: 'up{job="sigpipe",instance="never"}', values: '0x8'}
      - {series: 'up{job="node",instance="other"}', values: '0x8'}
    alert_rule_test:
      - alertname: SigpipeInputClips
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: loud, stream: adc, channel: "1"}
            exp_annotations: {summary: Channel 1 of adc on loud clips 2% of its samples}
      - alertname: SigpipeSensorDead
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: cut, stream: adc, channel: "0"}
            exp_annotations: {summary: Channel 0 of adc on cut has no signal}
          - exp_labels: {severity: critical, instance: stuck, stream: floats, channel: "0"}
            exp_annotations: {summary: Channel 0 of floats on stuck has no signal}
      - alertname: SigpipeLevelsStale
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: stopped, stream: alarm}
            exp_annotations: {summary: alarm on stopped gives no results}
      - alertname: SigpipeUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: plant, instance: gone}
            exp_annotations: {summary: gone cannot be scraped}
          - exp_labels: {severity: critical, job: sigpipe, instance: never}
            exp_annotations: {summary: never cannot be scraped}
