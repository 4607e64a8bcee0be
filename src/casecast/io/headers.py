"""What column names mean, in English, German, Spanish, French, Dutch and Portuguese."""

import re
import unicodedata
from functools import lru_cache


def _any(names: str) -> str:
    return f"(?:{'|'.join(names.split())})"


_ID = _any("id ids identifier identifiant identificador key no nr num number nummer numero n ref reference code codigo")
_CASE = _any("case trace fall caso cas zaak casus processinstance instance instanz instancia vorgangs?")
_SUBJECT = _any(
    """ticket issue incident order request claim application patient invoice process workflow job session document
    purchaseorder salesorder workorder loan complaint encounter visit admission auftrags? antrags? bestell(?:ung)?
    rechnungs? akte aktenzeichen beleg prozess pedido solicitud expediente incidencia incidente paciente factura
    proceso dossier commande demande facture aanvraag melding bestelling factuur chamado processo protocolo
    solicitacao"""
)
_ACTIVITY = _any("activity aktivitat aktivitaet actividad activite activiteit atividade actividade")
_EVENT = _any(
    """event task action step operation ereignis tatigkeit taetigkeit aktion schritt prozessschritt arbeitsschritt
    processstep aufgabe evento tarea accion paso evenement tache etape gebeurtenis taak actie stap handeling tarefa
    acao etapa passo"""
)
_STATE = _any("status state stage phase zustand vorgang estado fase statut etat toestand situacao transition")
_NAME = _any("name label type description title bezeichnung nombre nom libelle naam nome tipo en")
_TIME = _any(
    """timestamp datetime date time ts at on when zeitstempel zeitpunkt datum zeit uhrzeit am fecha hora marca tiempo
    temporal horodatage heure le tijdstempel tijdstip tijd op data carimbo tempo em utc local"""
)
_START = _any("start started begin beginn anfang anfangs inicio inicial debut aanvang from von")
_END = _any(
    "end ended complete completed completion finish finished stop ende abschluss fin final eind einde fim termino"
)
_LINKS = {"of", "the", "de", "del", "la", "du", "d", "l", "do", "da", "van", "der", "des", "y", "e", "et", "und", "and"}

# For each role, patterns of the joined words of a header, the surest first.
ROLES = {
    "case": [
        "caseconceptname",
        f"{_ID}?{_CASE}(?:{_ID}|name)?",
        f"{_ID}{_SUBJECT}|{_SUBJECT}{_ID}",
        f"{_SUBJECT}|{_ID}",
        f".+(?:{_CASE}|{_SUBJECT}){_ID}",
    ],
    "activity": [
        "conceptname",
        f"{_NAME}?{_ACTIVITY}s?{_NAME}?",
        f"{_NAME}?{_EVENT}{_NAME}?",
        f"{_ID}{_ACTIVITY}|{_ACTIVITY}{_ID}|{_EVENT}code",
        f"(?:new|to|neuer|nuevo|nouveau|nieuwe|novo)?{_STATE}{_NAME}?",
    ],
    "timestamp": [
        "timetimestamp",
        f"{_EVENT}?(?:timestamp|datetime|zeitstempel|horodatage|tijdstempel)",
        f"(?:{_EVENT}|{_ACTIVITY})?{_TIME}{{1,3}}(?:{_EVENT}|{_ACTIVITY})?",
    ],
    "start": [f"(?:{_EVENT}|{_ACTIVITY})?{_TIME}{{0,2}}{_START}{_TIME}{{0,3}}"],
    "end": [f"(?:{_EVENT}|{_ACTIVITY})?{_TIME}{{0,2}}{_END}{_TIME}{{0,3}}"],
    "lifecycle": ["lifecycle(?:transition|state)?", "transition|eventtype"],
}
STATE_RANK = 4  # of the activity's patterns: a table with one row per case has such a column too

_NO_EVENT = re.compile(
    r"\b(?:due|duedate|deadline|target|plan|planned|expected|estimated|promised|eta|sla|expir\w*|birth\w*|dob"
    r"|updated?|modified|last|export\w*|\w*fa?e?llig\w*|\w*frist|soll\w*|geplant\w*|geburt\w*|gea?e?ndert|vencim\w*"
    r"|limite|plazo|previst[ao]|nacimiento|actualiza\w*|echeance|prevue?|naissance|modifi\w*|verval\w*|uiterste?"
    r"|streef\w*|gepland\w*|geboorte\w*|gewijzigd|prazo|nascimento|atualiza\w*)\b"
)
_ACTOR = re.compile(
    r"\b(?:resource|user|username|agent|owner|assignee|employee|worker|operator|team|group|role|by|ressource|benutzer"
    r"|\w*bearbeiter|mitarbeiter|recurso|usuario|utilisateur|gebruiker|medewerker|responsable|responsavel)\b"
)
_CODE = re.compile(rf"\b(?!n$)(?:{_ID}|zip|postcode|plz)$|^(?:id|codigo|code)\b")


@lru_cache(maxsize=4096)
def words(header: str) -> str:
    """A header as plain words.

    >>> words("Numéro de dossier"), words("caseID")
    ('numero dossier', 'case id')
    """
    plain = unicodedata.normalize("NFKD", header[:100]).encode("ascii", "ignore").decode()
    parts = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", plain).lower())
    return " ".join(part for part in parts if part not in _LINKS)


def rank(header: str, role: str) -> int | None:
    """How surely a header names a role, from 0, the surest; None if it does not."""
    joined = words(header).replace(" ", "")
    return next((place for place, pattern in enumerate(ROLES[role]) if re.fullmatch(pattern, joined)), None)


def has_role(header: str) -> bool:
    return any(rank(header, role) is not None for role in ROLES)


def is_timely(header: str) -> bool:
    """Whether a header promises moments, so that large numbers in its column can be Unix times."""
    named = any(rank(header, role) is not None for role in ("timestamp", "start", "end"))
    return named or words(header).rpartition(" ")[2] in ("at", "ts", "timestamp", "date", "datum", "epoch")


def is_no_event(header: str) -> bool:
    """Whether a date column says when something should happen, or when the record was last touched."""
    return bool(_NO_EVENT.search(words(header)))


def is_actor(header: str) -> bool:
    return bool(_ACTOR.search(words(header)))


def is_label(header: str) -> bool:
    """Whether the numbers in a column name people or things, so that their size means nothing."""
    return bool(_CODE.search(words(header))) or bool(_ACTOR.fullmatch(words(header).rpartition(" ")[2]))
