"""A directory outside the repository, through `dvc exp run`, as far as `acquire`."""

import shlex

import numpy as np
import yaml


def write_recording(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, x=np.random.default_rng(seed).normal(size=4000), fs=1000)


def list_mtimes(directory):
    return {path: path.stat().st_mtime_ns for path in (directory, *directory.rglob("*"))}


def test_each_change_to_the_directory_is_seen_and_the_directory_is_only_read(
    tmp_path, new_repository
):
    rig = tmp_path / "мои données"
    for index, label in enumerate(["healthy", "worn"] * 2):
        write_recording(rig / label / f"{index // 2}.npz", seed=index)
    repository = new_repository()
    checked = repository.run("motordiag", "check", rig, "--study", "gramian").stdout
    printed = checked.strip().splitlines()[-1]
    command = shlex.split(printed.replace("evaluate@", "acquire@"))

    def hash_recordings_after(name, *mode):
        before = list_mtimes(rig)
        repository.run(*command, "--name", name, *mode)
        if "--queue" in mode:
            repository.run("dvc", "exp", "run", "--run-all")
        assert list_mtimes(rig) == before
        commit = repository.run("git", "for-each-ref", f"refs/exps/*/*/{name}").stdout.split()[0]
        lock = yaml.safe_load(repository.run("git", "show", f"{commit}:dvc.lock").stdout)
        return lock["stages"]["acquire@gramian"]["outs"][0]["md5"]

    hashes = [hash_recordings_after("first")]
    repository.commit()
    write_recording(rig / "worn/3.npz", seed=4)
    hashes.append(hash_recordings_after("added"))
    repository.commit()
    write_recording(rig / "worn/1.npz", seed=5)
    hashes.append(hash_recordings_after("changed", "--temp"))
    (rig / "worn/3.npz").rename(rig / "healthy/3.npz")
    hashes.append(hash_recordings_after("relabelled", "--queue"))
    assert len(set(hashes)) == 4
