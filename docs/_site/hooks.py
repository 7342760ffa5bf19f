"""What MkDocs needs beyond `docs/`: the pages at the root, the files that they link, and the API.

Links are written for the repository, so that they work on GitHub. Here they are led to the site's
copies. One that leads nowhere is left for MkDocs to report.
"""

import posixpath
import re
from pathlib import Path

import reference
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
ROOT_PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"]
CODE_OR_LINK = re.compile(
    r"(?P<ticks>`+).*?(?P=ticks)|\[(?P<text>[^\[\]]*)\]\((?!\w+:)(?P<path>[^)#]+)(?P<anchor>[^)]*)\)",
    re.DOTALL,
)
_api = {}


def on_config(config):
    _api.update(reference.pages())
    config.nav.append({"API": reference.navigation(_api)})


def on_files(files, config):
    pages = {name: ROOT / name for name in ROOT_PAGES}
    pages |= {file.src_uri: Path(file.abs_src_path) for file in files.documentation_pages()}
    linked = {}
    texts = {name: _relinked(path, linked) for name, path in pages.items()}
    for name, content in (texts | linked | _api).items():
        if original := files.get_file_from_path(name):
            files.remove(original)
        files.append(File.generated(config, name, content=content))


def _relinked(page, linked):
    """The text of a page for the site. `linked` gains the files that it needs."""

    def replacement(match):
        if match["ticks"]:
            return match[0]
        folder = page.parent.relative_to(ROOT).as_posix()
        target = posixpath.normpath(posixpath.join(folder, match["path"]))
        if (ROOT / target).is_dir():
            return match["text"]
        if target.startswith("docs/") or target in ROOT_PAGES:
            target = target.removeprefix("docs/")
        elif (source := ROOT / target).is_file():
            target = f"source/{target.removesuffix('.txt')}.txt"  # A browser shows those.
            linked[target] = source.read_bytes()
        return f"[{match['text']}]({target}{match['anchor']})"

    return CODE_OR_LINK.sub(replacement, page.read_text(encoding="utf-8"))
