# Ten Meta-World tasks with hidden goals, and five others that are only scored. The policy is not
# told its task. Needs the metaworld extra.
preset: mt10
env: Meta-World/ML10

algorithm: {task_heads: false}
