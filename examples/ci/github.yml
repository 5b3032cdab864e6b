# Copy to .github/workflows/agent.yml. README.md lists the settings that it needs.
name: agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

permissions: {}

defaults:
  run:
    shell: bash

env:
  # A linux_amd64 release archive that you host, and its hash from SHA256SUMS.
  ARCHIVE_URL: ${{ vars.AGENT_ARCHIVE_URL }}
  ARCHIVE_SHA256: ${{ vars.AGENT_ARCHIVE_SHA256 }}
  # Not the default, .agent/runs: an artifact leaves hidden folders out.
  AGENT_RUNS_DIR: agent-runs
  RUN: gh-${{ github.run_id }}

jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.plan.outputs.digest }}
      checksum: ${{ steps.plan.outputs.checksum }}
    steps:
      - name: Refuse a re-run
        run: &first-attempt |
          if [ "$GITHUB_RUN_ATTEMPT" != 1 ]; then
            echo "::error::Refusing a re-run: it could repeat a write, on an earlier attempt's approval. See what that attempt did, then start a new run."
            exit 1
          fi
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install agent
        run: &install |
          cd "$RUNNER_TEMP"
          curl -fsSL -o agent.tar.gz "${ARCHIVE_URL:?set the variable AGENT_ARCHIVE_URL}"
          echo "${ARCHIVE_SHA256:?set the variable AGENT_ARCHIVE_SHA256}  agent.tar.gz" | sha256sum -c -
          mkdir agent-bin
          tar -xzf agent.tar.gz -C agent-bin agent
          echo "$PWD/agent-bin" >>"$GITHUB_PATH"
      - name: Plan
        id: plan
        env:
          TASK: ${{ inputs.task }}
          AGENT_USER: ${{ github.actor }}
          AGENT_MODEL: ${{ vars.AGENT_MODEL }}
          OPENAI_BASE_URL: ${{ vars.OPENAI_BASE_URL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          # The runner obeys commands in the log. Turn that off, on one ordered stream.
          exec 2>&1
          token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT

          code=0
          agent ask --plan -f agent.yaml --run-id "$RUN" --no-input --timeout 30m --json -- "$TASK" >"$RUNNER_TEMP/plan.json" || code=$?
          [ "$code" -eq 0 ] || [ "$code" -eq 3 ] || exit "$code"
          agent show "$RUN" --markdown >>"$GITHUB_STEP_SUMMARY"
          digest=$(jq -r '.digest // ""' "$RUNNER_TEMP/plan.json")
          checksum=$(sha256sum <"$AGENT_RUNS_DIR/$RUN/journal.jsonl")
          printf 'digest=%s\nchecksum=%s\n' "$digest" "${checksum%% *}" >>"$GITHUB_OUTPUT"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: planned
          path: agent-runs
          retention-days: 7

  apply:
    needs: plan
    if: needs.plan.outputs.digest != ''
    runs-on: ubuntu-latest
    environment: agent-apply
    permissions:
      contents: read
      actions: read
    steps:
      - name: Refuse a re-run
        run: *first-attempt
      - name: Find who approved
        id: review
        env:
          TOKEN: ${{ github.token }}
        run: |
          # An environment with no required reviewer lets this job start unasked.
          reviewer=$(curl -fsS -H "Authorization: Bearer $TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/approvals" |
            jq -r 'map(select(.state == "approved" and any(.environments[]; .name == "agent-apply")))[0].user.login // ""')
          if [ -z "$reviewer" ]; then
            echo "::error::Nobody approved this job. Give the environment agent-apply a required reviewer."
            exit 1
          fi
          echo "reviewer=$reviewer" >>"$GITHUB_OUTPUT"
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install agent
        run: *install
      - uses: actions/download-artifact@v7
        with:
          name: planned
          path: agent-runs
      - name: Apply
        env:
          DIGEST: ${{ needs.plan.outputs.digest }}
          CHECKSUM: ${{ needs.plan.outputs.checksum }}
          REVIEWER: ${{ steps.review.outputs.reviewer }}
          REPO_API: ${{ vars.REPO_API }}
          ISSUES_TOKEN: ${{ secrets.ISSUES_TOKEN }}
        run: |
          exec 2>&1
          token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT

          # The digest ends at the pause. A line added after it could mark a write as made.
          echo "$CHECKSUM  $AGENT_RUNS_DIR/$RUN/journal.jsonl" | sha256sum -c -
          code=0
          agent resume "$RUN" -f agent.yaml --workdir . --confirm --expect "$DIGEST" --apply-only --as "$REVIEWER" || code=$?
          agent show "$RUN" --markdown >>"$GITHUB_STEP_SUMMARY"
          exit "$code"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: applied
          path: agent-runs
