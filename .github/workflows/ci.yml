name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version-file: .python-version
      - run: make test

  # This job runs the pull request's code, so its token can only read.
  review:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    outputs:
      text: ${{ steps.compare.outputs.text }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          fetch-depth: 2 # the merge commit, whose first parent is the base
          persist-credentials: false
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version-file: .python-version
      - name: Install
        run: |
          make install
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Reproduce what changed
        run: python -m motordiag.reporting.reproduce > "$RUNNER_TEMP/review.md"
      - name: Compare with the base
        id: compare
        if: ${{ !cancelled() }}
        run: |
          git branch --force -- "$GITHUB_BASE_REF" HEAD^1
          motordiag compare --matrices -- "$GITHUB_BASE_REF" >> "$RUNNER_TEMP/review.md"
          cat "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"
          # A comment holds 65,536 characters.
          LC_ALL=C awk '(size += length($0) + 1) > 60000 {
            print "\n**Truncated. The summary of the job has the rest.**"; exit
          } 1' "$RUNNER_TEMP/review.md" > "$RUNNER_TEMP/comment.md"
          echo "text=$(base64 < "$RUNNER_TEMP/comment.md" | tr -d '\n')" >> "$GITHUB_OUTPUT"

  # This job may write, so it runs none of that code. A fork's token cannot comment.
  comment:
    needs: review
    if: >-
      !cancelled() && needs.review.outputs.text &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - name: Update the comment
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
          TEXT: ${{ needs.review.outputs.text }}
        run: base64 --decode <<< "$TEXT" | gh pr comment "$NUMBER" --edit-last --create-if-none --body-file -
