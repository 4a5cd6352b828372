"""Tells a text that is plainly not English, and gives a sentence to try an embedder on."""

import re
from collections import Counter

import regex

ENGLISH_SAMPLE = "The train is late because it has snowed all night."
SAMPLES = {
    "Arabic": "القطار متأخر لأن الثلج تساقط طوال الليل.",
    "Chinese": "因为整夜下雪，火车晚点了。",
    "Dutch": "De trein is te laat omdat het de hele nacht heeft gesneeuwd.",
    "French": "Le convoi est en retard parce qu'il a neigé toute la nuit.",
    "German": "Der Zug hat Verspätung, weil es die ganze Nacht geschneit hat.",
    "Greek": "Το τρένο αργεί επειδή χιόνιζε όλη τη νύχτα.",
    "Hebrew": "הרכבת מאחרת כי ירד שלג כל הלילה.",
    "Hindi": "पूरी रात बर्फ़ गिरने के कारण रेलगाड़ी देर से चल रही है।",
    "Italian": "Il treno è in ritardo perché ha nevicato tutta la notte.",
    "Japanese": "一晩中雪が降ったので、電車が遅れています。",
    "Korean": "밤새 눈이 내려서 기차가 늦고 있습니다.",
    "Portuguese": "O trem está atrasado porque nevou a noite toda.",
    "Russian": "Поезд опаздывает, потому что всю ночь шёл снег.",
    "Spanish": "El tren llega tarde porque ha nevado toda la noche.",
    "Thai": "รถไฟมาช้าเพราะหิมะตกทั้งคืน",
}

_READ = 2000  # characters
_FEWEST_LETTERS, _FEWEST_WORDS = 4, 8
_LEAST_LETTERS = 0.4  # of all, in one script
_LEAST_SMALL_WORDS, _LEAST_SHARE_OF_WORDS = 3, 0.15
# A script stands for the language that it is most used for.
_SCRIPTS = {
    language: regex.compile(rf"\p{{{script}}}")
    for language, script in {
        "Arabic": "Arabic",
        "Chinese": "Han",
        "Greek": "Greek",
        "Hebrew": "Hebrew",
        "Hindi": "Devanagari",
        "Korean": "Hangul",
        "Russian": "Cyrillic",
        "Thai": "Thai",
    }.items()
}
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_SMALL_WORDS = {
    language: frozenset(words.split())
    for language, words in {
        "English": "a has the of and is to in that it for with was are on you this",
        "Dutch": "de is te omdat heeft het een van en ik niet dat zijn voor met ook naar wordt bij",
        "French": "de il a le la les des est et une dans pour pas que qui sur je du avec",
        "German": "es hat weil wie der die das und ist nicht ein eine ich mit für auf von zu den",
        "Italian": "la in ha perché il di che è non per una della sono con gli del nel alla",
        "Portuguese": "a de está porque o os não uma em que para com da é são dos ao um",
        "Spanish": "de ha porque el los las que y en una para con por del es la se está",
    }.items()
}


def language_of(text: str) -> str | None:
    """One of `SAMPLES`. In doubt none, since a false alarm would teach users to ignore it."""
    text = text[:_READ]
    if not text.isascii() and (language := _by_script(text)):
        return language
    words = re.findall(r"[^\W\d_]+", text.lower())
    counts = Counter({name: len(small & set(words)) for name, small in _SMALL_WORDS.items()})
    [(language, distinct)] = counts.most_common(1)
    share = sum(word in _SMALL_WORDS[language] for word in words) / (len(words) or 1)
    is_sure = (
        distinct >= _LEAST_SMALL_WORDS
        and share >= _LEAST_SHARE_OF_WORDS
        and len(words) >= _FEWEST_WORDS
    )
    return language if is_sure and language in SAMPLES else None


def _by_script(text: str) -> str | None:
    letters = Counter({name: len(script.findall(text)) for name, script in _SCRIPTS.items()})
    if kana := len(_KANA.findall(text)):
        letters["Japanese"] = kana + letters.pop("Chinese")
    [(language, count)] = letters.most_common(1)
    return (
        language
        if count >= _FEWEST_LETTERS and count >= _LEAST_LETTERS * sum(map(str.isalpha, text))
        else None
    )
