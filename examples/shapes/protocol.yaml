question: Does asking for one word get an answer that a program can use?
method: compare
models: {target: vision}
baseline: {dir: ., files: [look.md]}
candidate: {dir: draft}
request: {temperature: 0, max_tokens: 60}
data: {heldout: questions.csv}
scorer: {name: exact, lenient: true}
budget: {calls: 40}
