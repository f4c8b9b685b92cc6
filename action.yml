name: Scoredeck check
description: Says whether a new version of an AI agent can ship, and fails the job on Hold and on Don't ship.

inputs:
  dataset:
    description: The cases, as a file or a folder of ADK test files.
    required: true
  agent:
    description: The new version's folder or URL.
    required: true
  against:
    description: The old version, as git:REF, a baseline file, a folder or a URL. By default, the pull request's base.
  scorers:
    description: The checks, one SPEC on each line.
  rules:
    description: A rules file.
  max-tries:
    description: The most fresh tries that each version gets at a case that changed.
  budget:
    description: The most US dollars that the agents and the judges may cost.
  junit:
    description: A JUnit file to write.
  options:
    description: Any other options of `scoredeck check`, one on each line, as in --repeats=3.
  scorer-requirements:
    description: A requirements file for scorers of your own, which run in Scoredeck's Python.
  working-directory:
    description: The folder that the other paths start from.
    default: .

outputs:
  decision:
    description: ship, hold or stop, or error if there was no decision.
    value: ${{ steps.check.outputs.decision || 'error' }}

runs:
  using: composite
  steps:
    # For Scoredeck alone. The job's own Python, which runs the agent, stays as it is.
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.15"
        update-environment: false
    - id: install
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_SCORER_REQUIREMENTS: ${{ inputs.scorer-requirements }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PROGRAM: ${{ steps.install.outputs.program }}
        INPUT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        INPUT_DATASET: ${{ inputs.dataset }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_SCORERS: ${{ inputs.scorers }}
        INPUT_RULES: ${{ inputs.rules }}
        INPUT_MAX_TRIES: ${{ inputs.max-tries }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: bash "$GITHUB_ACTION_PATH/action/check.sh"
