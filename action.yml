name: threeclocks
description: >-
  Runs an experiment until it is decided, and writes the decision as the job's summary and as a
  comment on the pull request.
branding:
  icon: clock
  color: blue

inputs:
  experiment:
    description: The experiment file.
    required: true
  arguments:
    description: More options for `threeclocks run`, quoted as in a shell.
    default: ""
  fail-on:
    description: The verdicts that fail the job, out of swap, keep and undecided.
    default: ""
  name:
    description: >-
      Jobs of one name share a database and a comment. The default is the experiment file's path.
    default: ""
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: swap, keep or undecided. It is empty if the run is incomplete or did not start.
    value: ${{ steps.decision.outputs.verdict }}
  arm:
    description: The arm to swap to, the arm to keep, or the most promising candidate.
    value: ${{ steps.decision.outputs.arm }}
  run:
    description: The run's id.
    value: ${{ steps.decision.outputs.run }}
  db:
    description: The database, for the --db option of later steps.
    value: ${{ steps.job.outputs.db }}

runs:
  using: composite
  steps:
    - name: Install threeclocks
      shell: bash
      run: make -C "$GITHUB_ACTION_PATH" install

    - name: Check the inputs
      id: job
      shell: bash
      env:
        EXPERIMENT: ${{ inputs.experiment }}
        ARGUMENTS: ${{ inputs.arguments }}
        FAIL_ON: ${{ inputs.fail-on }}
        NAME: ${{ inputs.name }}
        COMMENT: ${{ inputs.comment }}
      run: '"$GITHUB_ACTION_PATH/action/step" check_inputs'

    - name: Restore the database
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.job.outputs.folder }}/traces
        key: ${{ steps.job.outputs.key }}-db-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          ${{ steps.job.outputs.key }}-db-${{ github.run_id }}-
          ${{ steps.job.outputs.key }}-db-

    - name: Restore the images
      id: restored-images
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.job.outputs.folder }}/images.tar
        key: ${{ steps.job.outputs.key }}-images-${{ runner.arch }}-
        restore-keys: ${{ steps.job.outputs.key }}-images-${{ runner.arch }}-

    - name: Load the images
      if: steps.restored-images.outputs.cache-matched-key != ''
      shell: bash
      env:
        THREECLOCKS_JOB: ${{ steps.job.outputs.folder }}
      run: '"$GITHUB_ACTION_PATH/action/step" load_images'

    - name: Run the experiment
      shell: bash
      env:
        THREECLOCKS_JOB: ${{ steps.job.outputs.folder }}
      run: exec "$GITHUB_ACTION_PATH/action/step" run_experiment

    # What was paid for is kept and reported, even if the job failed or was cancelled.
    - name: Save the database
      if: always() && steps.job.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.job.outputs.folder }}/traces
        key: ${{ steps.job.outputs.key }}-db-${{ github.run_id }}-${{ github.run_attempt }}

    - name: Write the decision
      id: decision
      if: always() && steps.job.outcome == 'success'
      shell: bash
      env:
        THREECLOCKS_JOB: ${{ steps.job.outputs.folder }}
        TOKEN: ${{ inputs.token }}
      run: '"$GITHUB_ACTION_PATH/action/step" write_decision'

    - name: Pack the images
      id: packed-images
      if: ${{ !cancelled() && steps.decision.outputs.run != '' }}
      shell: bash
      env:
        THREECLOCKS_JOB: ${{ steps.job.outputs.folder }}
        RESTORED_KEY: ${{ steps.restored-images.outputs.cache-matched-key }}
      run: '"$GITHUB_ACTION_PATH/action/step" pack_images'

    - name: Save the images
      if: ${{ !cancelled() && steps.packed-images.outputs.version != '' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.job.outputs.folder }}/images.tar
        key: ${{ steps.job.outputs.key }}-images-${{ runner.arch }}-${{ steps.packed-images.outputs.version }}
