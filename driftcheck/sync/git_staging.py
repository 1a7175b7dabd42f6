"""Stage files in a copy of a checkout as `git add` would."""

from driftcheck.errors import CheckError
from driftcheck.runtime.files import Files, write_tree
from driftcheck.runtime.git import LFS, Repository
from driftcheck.runtime.programs import ProgramError

_CONVERSIONS = ("text", "crlf", "eol", "ident", "working-tree-encoding")
_SETTINGS = ("core.autocrlf", "core.eol", "core.safecrlf")
_STATES = {"set": "{}", "unset": "-{}", "unspecified": "!{}"}


def stage_files(checkout: Repository, copy: Repository, files: Files) -> list[str]:
    """Put the files into the index of `copy`, and return the ids of the Git LFS objects that they now point to."""
    copy.configure((key, value) for key in _SETTINGS if (value := checkout.setting(key)))
    write_tree(copy.directory, files)
    lfs_objects = []
    drivers = checkout.filters(list(files))
    conversions = {key: checkout.attribute(key, list(files)) for key in _CONVERSIONS}
    for name in files:
        driver = drivers.get(name)
        if driver is None:
            _stage_plain(copy, name, {key: values[name] for key, values in conversions.items()})
        elif driver == LFS:
            pointer = copy.git.cat_file("blob", _stage_filtered(checkout, copy, name, driver))
            lfs_objects += [line.partition(":")[2] for line in pointer.splitlines() if line.startswith("oid ")]
        else:
            _stage_filtered(checkout, copy, name, driver)
    return lfs_objects


def _stage_plain(copy: Repository, name: str, values: dict[str, str]) -> None:
    """Add a file under the attributes that it has in the checkout, where not all of them need be committed."""
    attributes = " ".join(_STATES.get(value, "{}={}").format(key, value) for key, value in values.items())
    write_tree(copy.directory / ".git", {"info/attributes": f"* !filter {attributes}\n".encode()})
    copy.git.add("--", f":(literal){name}", force=True)


def _stage_filtered(checkout: Repository, copy: Repository, name: str, driver: str) -> str:
    """Run the clean filter in the checkout, where its scripts and keys are, and return the id of what it made."""
    # Unless a filter is required, git stores the file as it is when the filter fails or is not set up.
    settings = [f"filter.{driver}.required=true", f"lfs.storage={copy.directory / '.git/lfs'}"]
    try:
        git = checkout.with_objects_of(copy).git(c=settings)
        blob: str = git.hash_object("--", copy.directory / name, w=True, path=name)
    except ProgramError:
        # The filter's own words could quote the file.
        raise CheckError(
            f"Nothing was pushed: {name} must go through the git filter {driver}, which failed or is not set up in "
            "this checkout. Set it up, or use --write and commit the files yourself."
        ) from None
    mode, old_blob, *_ = copy.git.ls_files("--", f":(literal){name}", stage=True).split() or ("100644", "")
    if blob == old_blob:
        raise CheckError(
            f"Nothing was pushed: the git filter {driver} drops the change to {name}. Use --write and commit the "
            "files yourself."
        )
    copy.git.update_index("--cacheinfo", mode, blob, name, add=True)
    return blob
