# What the kinds of the broad mix know of each language's grammar. A model wrote these entries.
#
# marks       What a sentence must express: `person` (by its verb or a pronoun), `tense`, `plural`,
#             and `agreement` of the verb with its subject's gender. Changing such a feature in the
#             other language is an error only if this language marks it.
# he, she     Regular expressions of the pronouns that show a person's gender.
# subjects    The words for "he" and "she".
# rules       By kind of error, regular expressions with their replacements. Case is ignored in
#             `lost_negation`, for which the `drop` rules of `word_classes.yaml` serve too.
ar:
  marks: person tense plural agreement
  he: '\bهو\b'
  she: '\bهي\b'
  rules: {lost_negation: [['\b(?:لا|لم|لن) (?!بد|سيما|يزال|تزال)', '']]}
bg:
  marks: person tense plural agreement
  he: '\bтой\b'
  she: '\bтя\b'
  rules: {lost_negation: [['\bне (?!само)', ''], ['\bняма\b(?! да)', има]]}
bn:
  marks: person tense
  rules: {lost_negation: [[' না(?=[।,.!]|$)', '']]}
cs:
  marks: person tense plural agreement
  he: '\bon\b'
  she: '\bona\b'
  rules:
    lost_negation:
      - ['\bnení\b', je]
      - ['\bne(?=js[meioto]|m[áů]|moh|byl|bud|chc|chtě|ví|měl|lze|exist|podař|obsah|podpor)', '']
da:
  marks: person tense plural
  he: '\b(?:han|ham|hans)\b'
  she: '\b(?:hun|hendes?)\b'
  subjects: [han, hun]
  rules: {lost_negation: [[' ikke\b(?! kun| blot)', '']]}
de:
  marks: person tense plural
  he: '\b(?:er|ihn)\b'
  she: '\bsie\b'
  subjects: [er, sie]
  rules:
    direction:
      - ['(?<= )ein(?=[.!,]|$)', aus]
      - ['(?<= )aus(?=[.!,]|$)', ein]
      - ['(?<= )an(?=[.!,]|$)', ab]
      - ['(?<= )auf(?=[.!,]|$)', zu]
      - ['(?<= )zu(?=[.!,]|$)', auf]
      - ['\bein(?=(?:ge|zu)?(?:schalt|blend|steig|stieg|pack|reis|zieh|zog|atm|klapp))', aus]
      - ['\baus(?=(?:ge|zu)?(?:schalt|blend|steig|stieg|pack|reis|zieh|zog|atm|klapp))', ein]
      - ['(?<= )nach(?= [A-Z]\w+[.?!])', aus]
el:
  marks: person tense plural
  he: '\b(?:αυτός|εκείνος)\b'
  she: '\bεκείνη\b'
  rules: {lost_negation: [['\b(?:δεν|μην) ', '']]}
en:
  marks: person tense plural
  he: '\b(?:he|him|his|himself)\b'
  she: '\b(?:she|her|hers|herself)\b'
  rules:
    person:
      - ['\bI am\b', we are]
      - ['\bI am\b', she is]
      - ['\bI[''’]m\b', he's]
      - ['\bI[''’]m\b', you're]
      - ['\bI(?= was\b)', he]
      - ['\bI(?= (?:had|did|could|would|will|can|should|must|\w+ed)\b)', she]
      - ['\bI(?=[''’](?:ll|ve|d)\b| (?!am\b|was)[a-z])', they]
      - ['\bI(?=[''’](?:ll|ve|d)\b| (?!am\b|was)[a-z])', you]
      - ['\b[Ww]e\b', they]
      - ['\b[Ww]e\b', you]
      - ['\b[Tt]hey\b(?! say)', we]
      - ['\b(?:[Hh]e|[Ss]he)(?= (?:was|had|did|said|could|would|will|can|must|\w+ed)\b)', I]
      - ['\b(?:[Hh]e|[Ss]he) is\b', I am]
      - ['^You(?= (?:have|need|know|look|said|did|had|will|\w+ed)\b)', I]
      - ['(?<!Let )(?<!let )\bme\b', them]
      - ['(?<!Let )(?<!let )\bme\b', him]
      - ['(?<!Let )(?<!let )\bus\b', them]
      - ['\b(?:him|them)\b', me]
      - ['\b[Mm]y\b', their]
      - ['\b[Oo]ur\b', your]
      - ['\b(?:[Hh]is|[Tt]heir)(?= \w)', my]
    # Only a sentence's first verb is changed, since reported speech shifts tenses in English.
    tense:
      - ['^((?:He|She|It|This|That|There|[A-Z]\w+|(?:The|My|This|His|Her|Our) \w+) )is\b', '\1was']
      - ['^((?:He|She|It|This|That|There|(?:The|My|This|His|Her|Our) \w+) )was\b(?! born| \w+ed\b)', '\1is']
      - ['^((?:(?!Wh|How)[A-Z]\w*|(?:The|My|His|Her|Our) \w+) )(?:was|were)\b(?! born)', '\1will be']
      - ['^((?:We|You|They|There|(?:The|These|My|Our) \w+) )are\b(?! to)', '\1were']
      - ['^(I)(?: am|[''’]m)\b', '\1 was']
      - ['^(I |He |She |It |This |There )will be\b', '\1was']
      - ['^([A-Z]\w* )(?:has|have)(?= (?:a|an|no|to|two|three|many)\b)', '\1had']
      - ['^([A-Z]\w* )had(?= (?:a|an|no|to|two|three|many)\b)', '\1will have']
      - ['^([A-Z]\w* )didn[''’]t\b', '\1won''t']
      - ['^([A-Z]\w* )(?:won|don|doesn)[''’]t\b', '\1didn''t']
      - ['^Did\b', Will]
      - ['^(?:Will|Does)\b', Did]
      - ['^([A-Z]\w*)(?: will|[''’]ll) (\w+(?:[^aeiou][kpt]|ll|sh|ch|ait|ain|ok))\b', '\1 \2ed']
      - ['^([A-Z]\w* )(\w+(?:[lnrs][kp]|[^t]nt|rt|ll|sh|ch|ait|ain|ok|ay|rn|en|it))ed\b', '\1will \2']
    quantifier:
      - ['\b[Aa]ll(?= (?:of )?(?:the|my|his|her|our|their|these|those) (?!time|way|same)\w+s\b)', half of]
      - ['\b[Aa]ll(?= of\b| [a-z]+[^su]s\b)', some]
      - ['\b[Ss]ome(?= of\b| [a-z]+[^su]s\b| people)', all]
      - ['(?<!the )\b[Mm]ost(?= of\b| [a-z]+[^su]s\b| people)', few]
      - ['(?<!ow )\b[Mm]any\b', few]
      - ['\b(?:[Aa] few|[Ss]everal)\b', many]
      - ['\b[Aa] lot of\b', hardly any]
      - ['\b[Bb]oth(?= of\b)', one]
      - ['\b[Ee]very(?=one\b|body\b|thing\b|where\b)', some]
      - ['\b[Ss]ome(?=one\b|body\b|thing\b|where\b)', every]
      - ['\bevery(?= (?:day|week|year|morning|night)\b)', every other]
      - ['\b(?:always|often|usually)\b', rarely]
      - ['\b(?:sometimes|rarely|seldom)\b', always]
      - ['\b[Aa]t least(?= \d| one| two| three)', at most]
      - ['\b(?:[Mm]ore than|[Oo]ver|[Nn]early|[Aa]bout)(?= \d)', less than]
      - ['\b(?:[Ll]ess than|[Ff]ewer than|[Uu]p to)(?= \d)', more than]
      - ['(?<=\w )All\b', Some]
    connective:
      - ['\b[Bb]ecause(?! of\b)(?= \w)', although]
      - ['\b(?:[Bb]ecause of|[Tt]hanks to)\b', despite]
      - ['\b(?:[Dd]espite|[Ii]n spite of)\b', because of]
      - ['\b(?:[Aa]lthough|[Ee]ven though)\b', because]
      - ['\b[Uu]nless\b', if]
      - ['^If\b(?! only| so| not)', Unless]
      - ['(?<!not )\buntil(?= (?:I|he|she|we|they|you|the)\b)', after]
      - ['^However(?=,)', Therefore]
      - ['^Therefore(?=,)', However]
      - ['(?<=, )(?:but|so)(?= (?:I|he|she|we|they|it)\b)', because]
      - ['\binstead of\b', as well as]
      - ['\bexcept(?: for)?\b', including]
      - ['\bincluding\b', except]
    direction:
      - ['\b((?:went|go|goes|going|came|come|flew|fly|moved?|returned|walk(?:ed)?|drove|drive|ran|travell?ed|way|train|bus|flight|letter|[Mm]ove|[Cc]opy|[Cc]onvert) )to(?= the\b| [A-Z]| my\b| school| work\b)', '\1from']
      - ['\b((?:came|come|comes|flew|moved?|returned|back|train|bus|flight|letter|call|[Mm]ove|[Cc]opy|[Ii]mport|[Cc]onvert) )from\b', '\1to']
      - ['\b([Ff]rom )(\w+)( to )(\w+)(?=[.,?!]|$)', '\1\4\3\2']
      - ['\binto\b', out of]
      - ['\bout of(?= the\b)', into]
      - ['\btowards?\b', away from]
      - ['\bupstairs\b', downstairs]
      - ['\bdownstairs\b', upstairs]
      - ['\bin front of\b', behind]
      - ['\bbehind(?= the\b)', in front of]
      - ['\bunder(?= the\b)', above]
      - ['\b[Oo]ff(?= the\b| my\b| your\b|[.!?]|$)', 'on']
      - ['(?<=urn )on\b|(?<=urned )on\b|(?<=urn it )on\b', 'off']
      - ['^(\w+ )[Oo]ut\b(?! of)', '\1in']
      - ['^(\w+ )[Ii]n(?=[.!]?$)', '\1out']
      - ['\b(\w+ \w+) ago\b', 'in \1']
es:
  marks: person tense plural
  he: '\bél\b'
  she: '\bella\b'
  subjects: [él, ella]
  rules: {lost_negation: [['\bno (?!s[oó]lo|obstante)', '']]}
et:
  marks: person tense plural
  rules: {lost_negation: [['\b(?:ei ole|pole)\b', 'on'], ['\bei (?=\w+[nt]ud\b)', 'on '], ['\bei saa\b', saab]]}
fa:
  marks: person tense
  rules: {lost_negation: [['\bن(?=می|خواه|بود|دار|کرد|شد)', ''], ['\bنیست\b', است]]}
fi:
  marks: person tense plural
  rules:
    lost_negation:
      - ['\bei ole\b', 'on']
      - ['\ben ole\b', olen]
      - ['\beivät ole\b', ovat]
      - ['\bei ollut\b', oli]
      - ['\bei (?=voi\b|saa\b|\w+isi\b)', '']
      - ['\ben (voi|halua|osaa|tiedä|pidä|usko|ymmärrä)\b', '\1n']
fr:
  marks: person tense plural
  he: '\bil\b'
  she: '\belle\b'
  subjects: [il, elle]
he:
  marks: person tense plural agreement
  he: '\bש?הוא\b'
  she: '\bש?היא\b'
  rules: {lost_negation: [['\bלא (?!רק)', ''], ['\bאין\b', יש]]}
hi:
  marks: person tense agreement
  rules: {lost_negation: [[' नहीं(?= )', '']]}
hu:
  marks: person tense
  rules: {lost_negation: [['\bnem (?!csak)', ''], ['\bnincs\b', van]]}
id:
  rules: {lost_negation: [['\b(?:tidak|tak|bukan) (?!hanya)', '']]}
it:
  marks: person tense plural
  he: '\b(?:lui|egli)\b'
  she: '\b(?:lei|ella)\b'
  subjects: [lui, lei]
  rules: {lost_negation: [['\bnon (?!solo|appena)', '']]}
ja:
  marks: tense
  he: '彼(?![女ら等氏])'
  she: '彼女(?![らた達])'
  subjects: [彼, 彼女]
  rules: {lost_negation: [['じゃない|ではない', だ], ['できない', できる], ['しない', する], ['なかった(?<=しなかった)', た]]}
ko:
  marks: tense
  he: '\b그(?=는|가|의|를|에게)'
  she: '\b그녀(?!들)'
  subjects: [그, 그녀]
  rules:
    lost_negation:
      - ['\b[안못] ', '']
      - ['없(?=습니다|다|어|었|음)', 있]
      - [하지 않습니다, 합니다]
      - [하지 않는다, 한다]
      - [하지 (?:않았|못했), 했]
      - [되지 않았, 되었]
      - [되지 않습니다, 됩니다]
ne:
  marks: person tense
  rules: {lost_negation: [['छैन(?=[ ।,])', छ], ['होइन(?=[ ।,])', हो], ['थिएन(?=[ ।,])', थियो]]}
nl:
  marks: person tense plural
  he: '\b(?:hij|hem)\b'
  she: '\b(?:zij|ze|haar)\b'
  subjects: [hij, zij]
  rules:
    lost_negation: [[' niet\b(?! alleen| meer)', ''], ['\bg(?=een\b)', '']]
    direction: [['(?<= )(?:aan|in)(?=[.!,]|$)', uit], ['(?<= )uit(?=[.!,]|$)', aan]]
pl:
  marks: person tense plural agreement
  he: '\b(?:on|jego)\b'
  she: '\b(?:ona|jej)\b'
  rules: {lost_negation: [['\bnie (?!tylko)', '']]}
pt:
  marks: person tense plural
  he: '\bd?ele\b'
  she: '\bd?ela\b'
  subjects: [ele, ela]
  rules: {lost_negation: [['\bnão (?!só|apenas)', '']]}
ro:
  marks: person tense plural
  he: '\bel\b'
  she: '\bea\b'
  subjects: [el, ea]
  rules: {lost_negation: [['\bnu (?!doar|numai)', '']]}
ru:
  marks: person tense plural agreement
  he: '\b(?:он|ему)\b'
  she: '\b(?:она|ей|её)\b'
  rules: {lost_negation: [['\bне (?!только|менее|более)', '']]}
si:
  rules: {lost_negation: [['(?<= )නො(?=[වහකම])', ''], ['නැත(?=[.,])', ඇත]]}
sv:
  marks: person tense plural
  he: '\b(?:han|honom|hans)\b'
  she: '\b(?:hon|hennes?)\b'
  subjects: [han, hon]
  rules: {lost_negation: [[' inte\b(?! bara)', '']]}
sw:
  marks: person tense plural
  rules: {lost_negation: [['\bha(?=kuna\b|tuta|wata)', ''], ['\bs(?:i|io|iyo)\b', ni]]}
th:
  rules: {lost_negation: [['ไม่(?!ว่า|เพียง|กี่|นาน|ได้)', '']]}
tr:
  marks: person tense
  rules:
    lost_negation:
      - ['\byok\b(?! [eo])', var]
      - ['(?<=[lnrşzkp])m(?=[ıiuü]yor)', '']
      - ['(?<=[lnrz])m[ae](?=d[ıi][mnk]?\b)', '']
      - [' değil(?=[.,!])', '']
uk:
  marks: person tense plural agreement
  he: '\b(?:він|йому)\b'
  she: '\b(?:вона|їй|її)\b'
  rules: {lost_negation: [['\bне (?!тільки|лише)', ''], ['\bнемає\b', є]]}
ur:
  marks: person tense agreement
  rules: {lost_negation: [[' نہیں(?= )', '']]}
vi:
  he: '\b(?:anh|ông|cậu) (?:ấy|ta)\b'
  she: '\b(?:cô|bà|chị) (?:ấy|ta)\b'
  subjects: [anh ấy, cô ấy]
  rules: {lost_negation: [['\bkhông (?!chỉ|khí|gian|quân|phải)(?=\w)', '']]}
zh:
  he: '(?<![其吉])他(?![们們人])'
  she: '她(?![们們])'
  subjects: [他, 她]
  rules: {lost_negation: [['不(?=[喜知认認同相需去吃太好对對愿願该該敢懂])|沒(?=有)', ''], ['無法', 可以]]}
