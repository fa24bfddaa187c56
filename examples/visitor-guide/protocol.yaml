# A chat front end on the visitor guide of an invented town. A model wrote the passages, the
# conversations and the judgements for this example. docs/reference/methods/rewrite.md shows how to run it.
question: Does rewriting follow-up questions find better passages in the visitor guide?
method: rewrite
options:
  corpus: corpus.jsonl
  qrels: qrels.tsv
  profiles: [zero_shot, few_shot, self_edit]
models:
  target: small
data:
  file: conversations.jsonl
  split: {validation: 0.25, heldout: 0.75}
budget: {calls: 200}
