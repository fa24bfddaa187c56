question: Can the model learn our dispatch conventions from its own mistakes?
method: gepa
options: {}
models: {target: small, optimizer: small}
baseline: {dir: ., files: [dispatch.md]}
request: {temperature: 0, max_tokens: 60}
data: {train: train.csv, validation: validation.csv, heldout: heldout.csv}
scorer: json
budget: {calls: 260}
seed: 1
