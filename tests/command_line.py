"""The om2 program, as tests run it."""

import json
import os
import subprocess

import small_models


class Program:
    """Runs om2 in one folder."""

    def __init__(self, path, folder):
        self.path, self.folder = path, folder

    def run(self, *arguments, **environment):
        return subprocess.run(
            [self.path, *arguments],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def compile(self, model, *flags):
        small_models.save(model, self.folder / "model.onnx")
        return self.json("compile", "model.onnx", "--target", "native", *flags)

    def refuses(self, *arguments, saying, **environment):
        """Expects a clear error that leaves every file of the folder as it was."""
        before = self.files()
        result = self.run(*arguments, **environment)
        assert result.returncode in (1, 2)
        assert result.stdout == ""
        assert result.stderr.startswith("error: ") and "\n  fix: " in result.stderr
        for words in saying:
            assert words in result.stderr
        assert self.files() == before
        return result.stderr

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}
