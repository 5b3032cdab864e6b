# Copy to .gitlab-ci.yml. README.md lists the settings that it needs.
spec:
  inputs:
    # Not a pipeline variable: GitLab expands a typed one, so a task could name the key.
    task:
      description: What the agent should do
      default: Open an issue for the latest release, and comment on it once for each change.
---
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"

variables:
  AGENT_RUNS_DIR: agent-runs
  RUN: gl-$CI_PIPELINE_ID

default:
  image: alpine:3
  before_script:
    - |
      if [ "${CI_JOB_RETRY_COUNT:?needs GitLab 19.3 or later}" != 0 ]; then
        echo "Refusing a re-run: it could repeat a write, or change a plan that is approved. See what the first attempt did, then start a new pipeline."
        exit 1
      fi
    - apk add --no-cache curl jq
    - |
      # A linux_amd64 release archive that you host, and its hash from SHA256SUMS.
      scratch=$(mktemp -d)
      curl -fsSL -o "$scratch/agent.tar.gz" "${AGENT_ARCHIVE_URL:?set this variable}"
      echo "${AGENT_ARCHIVE_SHA256:?set this variable}  $scratch/agent.tar.gz" | sha256sum -c -
      tar -xzf "$scratch/agent.tar.gz" -C "$scratch" agent
      export PATH="$scratch:$PATH"

plan:
  stage: build
  # This gives the job the variables of agent-plan, and makes no deployment.
  environment:
    name: agent-plan
    action: prepare
  variables:
    TASK:
      value: $[[ inputs.task ]]
      expand: false
  script:
    - |
      if [ -n "${ISSUES_TOKEN-}" ]; then
        echo "The plan job can see ISSUES_TOKEN. Scope that variable to the environment agent-apply."
        exit 1
      fi
    - |
      code=0
      agent ask --plan -f agent.yaml --run-id "$RUN" --as "$GITLAB_USER_LOGIN" --no-input --timeout 30m --json -- "$TASK" >"$scratch/plan.json" || code=$?
      [ "$code" -eq 0 ] || [ "$code" -eq 3 ] || exit "$code"
      agent show "$RUN" --markdown >plan.md
      digest=$(jq -r '.digest // ""' "$scratch/plan.json")
      checksum=$(sha256sum <"$AGENT_RUNS_DIR/$RUN/journal.jsonl")
      printf 'PLAN_DIGEST=%s\nPLAN_CHECKSUM=%s\n' "${digest:-none}" "${checksum%% *}" >plan.env
  artifacts:
    when: always
    expire_in: 7 days
    paths: [agent-runs, plan.md]
    reports:
      dotenv: plan.env

apply:
  stage: deploy
  needs: [plan]
  when: manual
  allow_failure: false
  environment:
    name: agent-apply
  script:
    - |
      if [ -n "${OPENAI_API_KEY-}" ]; then
        echo "The apply job can see OPENAI_API_KEY. Scope that variable to the environment agent-plan."
        exit 1
      fi
      if [ "$PLAN_DIGEST" = none ]; then
        echo "The plan has no write to apply."
        exit 0
      fi
    - |
      # With no approval rule, whoever may start this job can do so unasked.
      deployments() { curl -fsS -H "JOB-TOKEN: $CI_JOB_TOKEN" "$CI_API_V4_URL/projects/$CI_PROJECT_ID/deployments$1"; }
      deployments '?environment=agent-apply&order_by=id&sort=desc&per_page=100' >"$scratch/all.json"
      id=$(jq -r --argjson job "$CI_JOB_ID" 'map(select(.deployable.id == $job))[0].id // ""' "$scratch/all.json")
      deployments "/${id:?this job is not among the last 100 deployments}" >"$scratch/this.json"
      reviewer=$(jq -r '[.approvals[]?, .approval_summary.rules[]?.deployment_approvals[]?]
        | map(select(.status == "approved"))[0].user.username // ""' "$scratch/this.json")
      if [ -z "$reviewer" ]; then
        echo "Nobody approved this job. Protect the environment agent-apply with an approval rule."
        exit 1
      fi
    - |
      # The digest ends at the pause. A line added after it could mark a write as made.
      echo "$PLAN_CHECKSUM  $AGENT_RUNS_DIR/$RUN/journal.jsonl" | sha256sum -c -
      agent resume "$RUN" -f agent.yaml --workdir . --confirm --expect "$PLAN_DIGEST" --apply-only --as "$reviewer"
      agent show "$RUN"
  artifacts:
    when: always
    paths: [agent-runs]
