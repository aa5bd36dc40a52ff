"""Which of a dataset's splits to read, whatever they are called."""

import logging
import re
from collections.abc import Collection
from pathlib import Path

log = logging.getLogger(__name__)
ROLES = {
    "train": "train|training|trainval",
    "val": "val|valid|validate|validation|minival",
    "test": "test|testing",
}
# By role, best first. None stands for any other name, such as CVAT's 'default'.
STAND_INS = {"train": ("train", None, "val", "test"), "val": ("val", "test", None, "train")}
# Asks for the validation split, and for no stand-in.
ONLY_VAL = "validation"


def role_of(name: str) -> str | None:
    """Also of COCO's 'instances_val2017' and Darknet's 'obj_valid_data'."""
    for role, words in ROLES.items():
        pattern = rf"((obj|instances|annotations)_)?({words})[\d_-]*(data|set|images|labels)?"
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return role
    return None


def choose_splits(names: Collection[str], wanted: str, root: Path) -> list[str]:
    """The split of that name, or those of its role, or else the best stand-ins."""
    if same := [name for name in names if name.casefold() == wanted.casefold()]:
        return same
    for role in STAND_INS.get(wanted, (role_of(wanted) or wanted,)):
        if chosen := [name for name in names if role_of(name) == role]:
            if role != role_of(wanted) and any(names):
                used = ", ".join(name or "what is in no split" for name in chosen)
                log.warning("%s has no '%s' split, so it reads %s.", root, wanted, used)
            return chosen
    return []
