# Copy this to .github/workflows/, and set the variable ASSAY_SOURCE to git+https://… of your Assay.
name: Prompts
on:
  pull_request:
    paths: ["prompts/**"]
permissions:
  contents: read
jobs:
  no-harm:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {path: change}
      - uses: actions/checkout@v5
        with: {path: base, ref: "${{ github.base_ref }}"}
      - name: Install Assay
        env: {SOURCE: "${{ vars.ASSAY_SOURCE }}"}
        run: pipx install "$SOURCE"
      - name: Compare
        env: {OPENAI_API_KEY: "${{ secrets.OPENAI_API_KEY }}"}
        run: |
          assay model add small openai/gpt-6-luna
          assay run change/prompts/check.yaml --require no-harm \
            --junit junit.xml --summary "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: junit, path: junit.xml}
