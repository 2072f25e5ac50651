# For one run. docs/monitoring.md explains the thresholds.
groups:
  - name: footfall
    rules:
      # These two look at a role's last word, so that they tell a crash from an exit at the end.
      - record: footfall:unfinished
        expr: max(last_over_time(footfall_learner_finished[1d])) == 0

      # Once the actors have drained, the last evaluation has an hour in which nothing else moves.
      - record: footfall:training
        expr: >
          footfall:unfinished unless on() (
            last_over_time(footfall_actors_drained[1h]) == 1
            and min_over_time(footfall_actors_drained[1h]) == 0
          )

      - alert: LearnerStalled
        expr: >
          footfall:training
          unless on() changes(footfall_learner_steps[5m]) > 0
          unless on() changes(footfall_learner_updates[5m]) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The learner is down, or has neither stored a step nor made an update.

      - alert: ActorsLost
        expr: footfall:training unless on() footfall_actors_up >= footfall_actors_wanted
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Fewer actors are running than were asked for.

      # Multiplied by zero, only a loss that is not finite differs from zero.
      - alert: CriticDiverging
        expr: >
          footfall:unfinished and on() (
            footfall_learner_loss{term="critic_loss"} * 0 != 0
            or avg_over_time(footfall_learner_loss{term="critic_loss"}[5m]) > 1000
            > 100 * avg_over_time(footfall_learner_loss{term="critic_loss"}[1h] offset 15m)
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The critic's loss is not finite, or has grown a hundredfold.

      # 10 episodes of 1,000 steps on 0.15 of a core take as long as 67,000 steps, and a healthy
      # backlog peaks at two evaluations.
      - alert: EvaluationBacklog
        expr: >
          footfall:unfinished
          and on() footfall_learner_evaluation_backlog_seconds > 1800
          unless on() (
            max(footfall_learner_evaluation_backlog_seconds)
            < 200000 * max(last_over_time(footfall_actors_step_seconds[1d]))
            and on() footfall_evaluator_evaluations_total
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The evaluator is down, or far behind training.

      - alert: DiskFilling
        expr: >
          footfall:unfinished and on() (
            footfall_learner_disk_free_bytes < 2^30
            or predict_linear(footfall_learner_disk_free_bytes[30m], 4 * 3600) < 0
            and footfall_learner_disk_free_bytes / footfall_learner_disk_size_bytes < 0.2
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The run directory's disk has under 1 GiB free, or will be full within 4 hours.
