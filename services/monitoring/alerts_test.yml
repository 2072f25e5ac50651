# promtool test rules alerts_test.yml
# Each case lists every alert that fires, so it also shows that the others keep quiet.
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a healthy OpenSim run, with a long warm-up and an evaluation every 90 minutes
    interval: 1m
    input_series:
      - {series: 'footfall_learner_finished{job="learner"}', values: 0x240}
      - {series: 'footfall_learner_steps{job="learner"}', values: 0x3 360+360x236}
      - {series: 'footfall_learner_updates{job="learner"}', values: 0x29 0+360x210}
      - {series: 'footfall_learner_loss{term="critic_loss"}', values: _x30 0.01x20 5+1x189}
      - {series: 'footfall_learner_evaluation_backlog_seconds{job="learner"}', values: 0+60x180 5400+60x59}
      - {series: footfall_learner_disk_free_bytes, values: 50000000000-1000000x240}
      - {series: footfall_learner_disk_size_bytes, values: 1000000000000x240}
      - {series: 'footfall_actors_up{job="actors"}', values: 0x2 4x60 3x1 4x175}
      - {series: 'footfall_actors_wanted{job="actors"}', values: 4x240}
      - {series: 'footfall_actors_drained{job="actors"}', values: 0x240}
      - {series: 'footfall_actors_step_seconds{job="actors"}', values: 0.15x240}
      - {series: 'footfall_evaluator_evaluations_total{job="evaluator"}', values: 0x89 1x90 2x59}
    promql_expr_test:
      - {expr: &ever 'count by (alertname) (last_over_time(ALERTS{alertstate="firing"}[3d]))', eval_time: 4h}

  - name: a run that scores its last checkpoint for 40 minutes, finishes and stays up
    interval: 1m
    input_series:
      - {series: footfall_learner_finished, values: 0x59 1x180}
      - {series: footfall_learner_steps, values: 0+360x19 7200x220}
      - {series: footfall_actors_up, values: 4x19 0x220}
      - {series: footfall_actors_wanted, values: 4x240}
      - {series: footfall_actors_drained, values: 0x19 1x220}
      - {series: footfall_learner_evaluation_backlog_seconds, values: 0x59 9000x180}
      - {series: footfall_learner_disk_free_bytes, values: _x60 1000x180}
      - {series: 'footfall_learner_loss{term="critic_loss"}', values: 1x59 1e9x180}
    promql_expr_test:
      - {expr: *ever, eval_time: 4h}

  - name: a run that finishes, and whose roles then exit
    interval: 1m
    input_series:
      - {series: footfall_learner_finished, values: 0x19 1 stale}
      - {series: footfall_learner_steps, values: 0+360x20 stale}
      - {series: footfall_actors_up, values: 4x20 stale}
      - {series: footfall_actors_wanted, values: 4x20 stale}
    promql_expr_test:
      - {expr: *ever, eval_time: 26h}

  - name: a learner that hangs
    interval: 1m
    input_series:
      - &unfinished {series: footfall_learner_finished, values: 0x120}
      - &wanted {series: footfall_actors_wanted, values: 4x120}
      - &up {series: footfall_actors_up, values: 4x120}
      - {series: footfall_learner_steps, values: 0+360x20 7200x100}
      - {series: footfall_learner_updates, values: 0+360x20 7200x100}
    promql_expr_test:
      - {expr: *ever, eval_time: 30m}
      - expr: *ever
        eval_time: 40m
        exp_samples: &stalled [{labels: '{alertname="LearnerStalled"}', value: 1}]

  - name: a learner that updates without new steps
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - {series: footfall_learner_steps, values: 7200x120}
      - {series: footfall_learner_updates, values: 0+360x120}
    promql_expr_test:
      - {expr: *ever, eval_time: 2h}

  - name: a learner that dies
    interval: 1m
    input_series:
      - *wanted
      - *up
      - {series: footfall_learner_finished, values: 0x20 stale}
      - {series: footfall_learner_steps, values: 0+360x20 stale}
    promql_expr_test:
      - {expr: *ever, eval_time: 40m, exp_samples: *stalled}

  - name: a last evaluation that never ends
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - {series: footfall_learner_steps, values: 0+360x20 7200x100}
      - {series: footfall_actors_drained, values: 0x20 1x100}
    promql_expr_test:
      - {expr: *ever, eval_time: 80m}
      - {expr: *ever, eval_time: 95m, exp_samples: *stalled}

  - name: an actor that does not come back
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - &stepping {series: footfall_learner_steps, values: 0+360x120}
      - {series: footfall_actors_up, values: 4x20 3x100}
    promql_expr_test:
      - expr: *ever
        eval_time: 30m
        exp_samples: &lost [{labels: '{alertname="ActorsLost"}', value: 1}]

  - name: an actors role that dies
    interval: 1m
    input_series:
      - *unfinished
      - *stepping
      - {series: footfall_actors_wanted, values: 4x20 stale}
      - {series: footfall_actors_up, values: 4x20 stale}
    promql_expr_test:
      - {expr: *ever, eval_time: 30m, exp_samples: *lost}

  - name: a critic loss that explodes
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - *stepping
      - {series: 'footfall_learner_loss{term="critic_loss"}', values: 2000x60 1e6x60}
    promql_expr_test:
      - {expr: *ever, eval_time: 60m}
      - expr: *ever
        eval_time: 70m
        exp_samples: &diverging [{labels: '{alertname="CriticDiverging"}', value: 1}]

  - name: a critic loss that is not a number
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - *stepping
      - {series: 'footfall_learner_loss{term="critic_loss"}', values: 1 1 NaN NaN NaN NaN NaN NaN NaN}
    promql_expr_test:
      - {expr: *ever, eval_time: 8m, exp_samples: *diverging}

  - name: an evaluator that falls behind a fast simulator
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - *stepping
      - &backlog {series: footfall_learner_evaluation_backlog_seconds, values: 0+60x120}
      - {series: footfall_actors_step_seconds, values: 0.0003x120}
      - {series: footfall_evaluator_evaluations_total, values: 1x120}
    promql_expr_test:
      - {expr: *ever, eval_time: 35m}
      - expr: *ever
        eval_time: 45m
        exp_samples: &behind [{labels: '{alertname="EvaluationBacklog"}', value: 1}]

  - name: a slow simulator's evaluator that dies
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - *stepping
      - *backlog
      - {series: footfall_actors_step_seconds, values: 0.15x120}
      - {series: footfall_evaluator_evaluations_total, values: 1 stale}
    promql_expr_test:
      - {expr: *ever, eval_time: 45m, exp_samples: *behind}

  - name: a disk that loses 0.1 GB a minute
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - *stepping
      - {series: footfall_learner_disk_free_bytes, values: 23000000000-100000000x120}
      - {series: footfall_learner_disk_size_bytes, values: 100000000000x120}
    promql_expr_test:
      - {expr: *ever, eval_time: 30m}
      - expr: *ever
        eval_time: 40m
        exp_samples: &filling [{labels: '{alertname="DiskFilling"}', value: 1}]

  - name: a disk that is nearly full
    interval: 1m
    input_series:
      - *unfinished
      - *wanted
      - *up
      - *stepping
      - {series: footfall_learner_disk_free_bytes, values: 500000000x120}
    promql_expr_test:
      - {expr: *ever, eval_time: 10m, exp_samples: *filling}
