"""Starts the experiment, or finishes the run that an earlier attempt of this job began."""

import os

from job import PROGRAM, Job


def main() -> None:
    job = Job.load()
    run = job.own_run()
    if run and run.status == "complete":
        # Running it again until the answer changes would also make a false decision likely.
        print(f"An earlier attempt of this job finished run {run.run}, so nothing runs again.")
        return
    if run:
        how = ["--resume", run.run]
    else:
        job.note_start()
        how = ["--until-decided"]
    command = [str(PROGRAM), "run", job.experiment, *how, *job.arguments, "--db", str(job.db)]
    # The program takes this process's place, so that it gets the signal of a cancelled job.
    os.execv(PROGRAM, command)


if __name__ == "__main__":
    main()
