question: Do clearer descriptions get the right tool called?
method: compare
models: {target: small}
baseline:
  dir: .
  files: [support.md]
  tools: tools.json
candidate: {dir: draft}
request: {temperature: 0, max_tokens: 120}
data: {heldout: conversations.jsonl}
scorer: tool_call
budget: {calls: 40}
