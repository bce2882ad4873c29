"""Why a person, a row or a death is left out. Kernels handle the numbers; the flow table prints the words."""

from enum import IntEnum


class Reason(IntEnum):
    """In the order of the flow table. Of a row's several conditions, the one with the highest number decides."""

    NO_BIRTH = 0
    IMPOSSIBLE_DATES = 1
    OUTSIDE_STUDY = 2
    TOO_YOUNG = 3
    SHORT_FOLLOW_UP = 4
    FEW_CONDITIONS = 5
    NO_TIME = 6
    BEFORE_BIRTH = 7
    PAST_ANY_AGE = 8
    AFTER_DEATH = 9
    AFTER_OBSERVATION = 10
    BEFORE_OBSERVATION = 11
    RESOLVED_EARLIER = 12
    UNREAL_DEATH = 13
    LATER_DEATH = 14
    UNCOUNTED_DEATH = 15
    UNMAPPED = 16
    OTHER_SEX = 17
    PART_YEAR = 18
    UNCONFIRMED = 19
    REPEAT = 20
    KEPT = 21


WORDS = {
    Reason.NO_BIRTH: "No date of birth",
    Reason.IMPOSSIBLE_DATES: "Impossible dates of death or observation",
    Reason.OUTSIDE_STUDY: "Not observed between the study's start and end",
    Reason.TOO_YOUNG: "Never observed at the minimum age",
    Reason.SHORT_FOLLOW_UP: "Follow-up shorter than the minimum",
    Reason.FEW_CONDITIONS: "Fewer conditions than the minimum",
    Reason.NO_TIME: "Visit with no readable date or age",
    Reason.BEFORE_BIRTH: "Event before birth",
    Reason.PAST_ANY_AGE: "Event at an impossible age",
    Reason.AFTER_DEATH: "Event after death",
    Reason.AFTER_OBSERVATION: "Event after observation ended",
    Reason.BEFORE_OBSERVATION: "Visit before observation began",
    Reason.RESOLVED_EARLIER: "Resolved before it began",
    Reason.UNREAL_DEATH: "Date of death that cannot be real, read as alive",
    Reason.LATER_DEATH: "Death outside observation",
    Reason.UNCOUNTED_DEATH: "Death not counted, since the living have no end",
    Reason.OTHER_SEX: "Condition of the other sex",
    Reason.PART_YEAR: "Outside a whole year of observation",
    Reason.UNCONFIRMED: "Not confirmed by enough records",
    Reason.REPEAT: "Repeat of a recorded condition",
}


class Remark(IntEnum):
    """What the rules had to assume, or found wanting, for people and rows that they kept."""

    OWN_END = 0
    UNREAL_END = 1
    UNTIL_RECORDS_STOP = 2
    UNTIL_LAST_RECORD = 3
    FROM_FIRST_RECORD = 4
    PAST_THE_RECORDS = 5
    UNDATED_DEATH = 6
    UNDATED_EVENT = 7
    NO_SEX = 8
    NO_BIRTH = 9
    REPEATED_CODE = 10
