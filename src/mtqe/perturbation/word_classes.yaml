# Words that change a sentence's meaning and leave it fluent, by language and by kind of error.
# Commas part the groups. A word may replace any other of its group, so all have one inflection.
# `negation` has regular expressions with their replacements: `drop` makes a sentence affirmative,
# and `add` makes it negative. English is the fullest, since most corpora have an English side.
en:
  negation:
    drop:
      - ['\b[Cc]an(?:not|[''’]t)\b', can]
      - ['\bwon[''’]t\b', will]
      - ['(?<=\w) do(?: not|n[''’]t)(?= \w)', '']
      - ['^Do(?: not|n[''’]t)(?= (?!you)\w)', Please]
      - ['(?<!\b[Cc]a)(?<!\b[Ww]o)(?<!\bai)n[''’]t\b', '']
      - ['(?<! or) not\b(?! only)', '']
      - ['\bnever\b', always]
      - ['\bno longer\b', still]
      - ['\bno(?= \w+s\b)', some]
      - ['\bnothing\b', something]
      - ['\b[Nn]o(?:body| one)\b', someone]
      - ['\bwithout\b', with]
    add:
      - ['\b(?<!^)(is|are|was|were|could|should|would|must)(?= \w)', '\1n''t']
      - ['(?<=\w)(?: (?:is|are|am|was|were|will|may|must|should|would|could)|[''’](?:m|re|ll))(?= \w)', '\g<0> not']
      - ['\b(has|have|had)(?= (?:been|\w+ed)\b)', '\1 not']
      - ['(?<=\w )can(?= \w)', cannot]
      - ['\b(I|[Ww]e|[Yy]ou|[Tt]hey)(?= (?:want|need|like|know|think|have a|live|work|see|use|believe)\b)', '\1 don''t']
      - ['^Please(?= \w)', Please do not]
  opposite: >-
    good bad, better worse, best worst, big small, large small, bigger smaller, larger smaller,
    biggest smallest, largest smallest, high low, higher lower, highest lowest, long short,
    longer shorter, longest shortest, old new, old young, older younger, oldest youngest,
    early late, earlier later, fast slow, faster slower, quickly slowly, hot cold, warm cool,
    warmer colder, hard easy, difficult easy, harder easier, simple complicated, heavy light,
    strong weak, stronger weaker, rich poor, cheap expensive, full empty, clean dirty, wet dry,
    wide narrow, thick thin, deep shallow, loud quiet, dark bright, darker brighter, safe dangerous,
    happy sad, sweet bitter, soft hard, beautiful ugly, polite rude, healthy sick, alive dead,
    awake asleep, married single, guilty innocent, true false, correct wrong, real fake,
    same opposite, similar different, positive negative, public private, internal external,
    local global, major minor, maximum minimum, maximize minimize, majority minority,
    horizontal vertical, horizontally vertically, automatic manual, automatically manually,
    temporary permanent, temporarily permanently, optional mandatory, common rare, often rarely,
    always sometimes, many few, more less, more fewer, most least, all some, everyone nobody,
    everything nothing, everybody nobody, first last, next previous, before after, above below,
    inside outside, up down, upper lower, top bottom, left right, front back,
    forward backward, near far, here there, north south, east west, northern southern,
    eastern western, today tomorrow yesterday, morning evening, day night, summer winter,
    spring autumn, past future, beginning end, with without, because although,
    possible impossible, likely unlikely, legal illegal, valid invalid, visible invisible,
    able unable, known unknown, available unavailable, necessary unnecessary, fair unfair,
    usual unusual, expected unexpected, direct indirect, active inactive, useful useless,
    careful careless, lucky unlucky, successful unsuccessful, complete incomplete,
    interesting boring, fortunately unfortunately, online offline, input output, present absent,
    increase decrease, increases decreases, increased decreased, increasing decreasing,
    raise reduce, raised reduced, rise fall, rises falls, rose fell, risen fallen, rising falling,
    grow shrink, grew shrank, improve worsen, improved worsened, strengthen weaken,
    expand collapse, open close, opens closes, opened closed, opening closing, start stop,
    starts stops, started stopped, begin end, begins ends, began ended, win lose, wins loses,
    won lost, winning losing, winner loser, find lose, found lost, buy sell, buys sells,
    bought sold, buying selling, buyer seller, lend borrow, lent borrowed, give take, gave took,
    send receive, sends receives, sent received, push pull, pushed pulled, come go, came went,
    coming going, arrive leave, arrives leaves, arrived departed, arrival departure, enter exit,
    entrance exit, stay leave, love hate, loves hates, loved hated, likes dislikes,
    remember forget, remembered forgot, laugh cry, laughed cried, laughing crying, ask answer,
    asked answered, question answer, teach learn, taught learned, accept reject, accepts rejects,
    accepted rejected, approve reject, approved rejected, agree disagree, agreed refused,
    allow forbid, allows prevents, allowed forbidden, confirm deny, confirmed denied,
    admit deny, admitted denied, support oppose, supports opposes, supported opposed,
    supporters opponents, attack defend, attacked defended, praised criticized, succeed fail,
    succeeded failed, passed failed, success failure, victory defeat, profit loss, profits losses,
    war peace, friend enemy, friends enemies, life death, truth lie, advantage disadvantage,
    supply demand, hire fire, hired fired, arrested released, build destroy, built destroyed,
    appear disappear, appeared disappeared, add remove, adds removes, added removed,
    adding removing, create delete, creates deletes, created deleted, save load, saved deleted,
    show hide, shows hides, shown hidden, enable disable, enables disables, enabled disabled,
    lock unlock, locked unlocked, connect disconnect, connected disconnected, install uninstall,
    include exclude, included excluded, import export, imports exports, imported exported,
    upload download, select deselect, undo redo, copy paste, read write, width height,
    row column, rows columns, source target, parent child, man woman, men women, boy girl,
    boys girls, father mother, son daughter, sons daughters, brother sister, brothers sisters,
    husband wife, uncle aunt, grandfather grandmother, king queen, my your,
    black white, red green blue yellow
  modality: >-
    must may, must can, should might, will might, can should, could must, certainly perhaps,
    definitely probably, probably certainly, maybe surely, required allowed,
    almost exactly, only also
  number_word: >-
    two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety,
    hundred thousand million billion, dozens hundreds thousands millions billions,
    first second third fourth fifth sixth seventh eighth ninth tenth, once twice, double triple,
    Monday Tuesday Wednesday Thursday Friday Saturday Sunday,
    January February March April June July August September October November December
  unit: >-
    minute day week month year, seconds minutes hours days weeks months years,
    hourly daily weekly monthly yearly, decade century, decades centuries,
    millimeters centimeters meters kilometers, millimetres centimetres metres kilometres,
    meter kilometer, metre kilometre, inches feet yards miles, mm cm km, mg kg, KB MB GB,
    milligrams grams kilograms tons, milliliters liters, litres gallons, cents dollars euros yen,
    dollar euro, Celsius Fahrenheit, pixels degrees percent, bits bytes
  conjunction: and or nor
de:
  negation:
    drop:
      - ['(?<! oder) nicht\b(?! nur| mehr)', '']
      - ['\bk(?=ein(?:e[mnrs]?)?\b)', '']
      - ['\bnie(?:mals)?\b', immer]
      - ['\bnichts\b', etwas]
      - ['\bohne\b', mit]
    add:
      - ['(?<=\w )(?=ein(?:e[mnr]?)? [A-ZÄÖÜ])', k]
      - [' (?=(?:ge\w+(?:t|en)|\w+iert|\w+(?:ig|lich|bar))(?: w[eo]rden)?[.,!])', ' nicht ']
  opposite: >-
    gut schlecht, gute schlechte, guten schlechten, besser schlechter, groß klein, große kleine,
    großen kleinen, größer kleiner, hoch niedrig, hohe niedrige, höher niedriger, lang kurz,
    lange kurze, alt neu, alte neue, alten neuen, früh spät, früher später, schnell langsam,
    heiß kalt, leicht schwer, stark schwach, reich arm, billig teuer, voll leer, richtig falsch,
    mehr weniger, viele wenige, oft selten, erste letzte, ersten letzten, vor nach,
    oben unten, links rechts, heute gestern, öffnen schließen, geöffnet geschlossen,
    kaufen verkaufen, gekauft verkauft, gewinnen verlieren, gewonnen verloren, steigen sinken,
    gestiegen gesunken, erhöhen verringern, erlaubt verboten, beginnt endet, liebe hasse,
    aktivieren deaktivieren, aktiviert deaktiviert, hinzufügen entfernen, anzeigen ausblenden,
    möglich unmöglich, Vater Bruder Sohn, Mutter Schwester Tochter, Männer Frauen
  modality: kann muss, darf muss, soll kann, können müssen, dürfen müssen, kannst musst,
    konnte musste, konnten mussten, vielleicht sicherlich
  number_word: >-
    zwei drei vier fünf sechs sieben acht neun zehn elf zwölf fünfzehn zwanzig dreißig vierzig
    fünfzig hundert tausend, Millionen Milliarden, zweite dritte vierte fünfte,
    zweiten dritten vierten fünften, einmal zweimal dreimal,
    Montag Dienstag Mittwoch Donnerstag Freitag Samstag Sonntag
  unit: >-
    Sekunden Minuten Stunden Tage Wochen Monate Jahre, Tagen Wochen Monaten Jahren,
    Sekunde Minute Stunde Woche, Millimeter Zentimeter Meter Kilometer Meilen,
    Gramm Kilogramm Tonnen, Cent Euro Dollar, mm cm km, täglich wöchentlich monatlich jährlich
  conjunction: und oder sowie
es:
  negation:
    drop: [['(?<=\w )no (?=\w)(?!s[oó]lo)', ''], ['\bnunca\b', siempre], ['\bsin\b', con]]
    add: [['(?<=\w)(?<! no)(?<! se)(?<! l[eo]) (?=(?:es|está|son|fue|ha|han|tiene|puede) )', ' no ']]
  opposite: >-
    más menos, antes después, mejor peor, mayor menor, bueno malo, buena mala, alto bajo, alta baja,
    nuevo viejo, nueva vieja, muchos pocos, muchas pocas, abrir cerrar, aumentar reducir,
    activar desactivar, añadir eliminar, mostrar ocultar, ganó perdió, izquierda derecha
  modality: puede debe, pueden deben, podría debería
  number_word: dos tres cuatro cinco seis siete ocho nueve diez once doce veinte treinta cien mil,
    lunes martes miércoles jueves viernes sábado domingo
  unit: segundos minutos días meses años, horas semanas, centímetros metros kilómetros,
    gramos kilos, euros dólares
  conjunction: y e o u ni
fr:
  negation:
    drop: [['\b(?:ne |n[''’])(\w+) (?:pas|jamais)\b', '\1'], ['\bsans\b', avec]]
    add: [['(?<=\w )(?<!ne )(?<!se )(sont|peut|doit|sera|peuvent|va)(?= \w)', 'ne \1 pas']]
  opposite: >-
    plus moins, avant après, grand petit, grande petite, bon mauvais, bonne mauvaise,
    premier dernier, première dernière, ouvrir fermer, augmenter réduire, activer désactiver,
    ajouter supprimer, afficher masquer, gagné perdu, gauche droite, hausse baisse
  modality: peut doit, peuvent doivent, pouvez devez, pourrait devrait
  number_word: deux trois quatre cinq six sept huit dix onze douze vingt trente cent mille,
    millions milliards, lundi mardi mercredi jeudi vendredi samedi dimanche
  unit: secondes minutes heures semaines, jours mois ans, centimètres mètres kilomètres,
    grammes kilos, euros dollars
  conjunction: et ou ni
ru:
  negation:
    drop: [['(?<=\w )не (?!только|менее|более)', ''], ['\bнельзя\b', можно]]
    add: [['(?<=\w)(?<! не) (?=\w{2,}(?:ает|яет|ают|ует|али|или|ила|ется|ются) )', ' не ']]
  opposite: >-
    больше меньше, более менее, выше ниже, лучше хуже, раньше позже, до после, много мало,
    хорошо плохо, быстро медленно, часто редко, первый последний, новый старый, открыть закрыть,
    увеличить уменьшить, включить отключить, добавить удалить, показать скрыть, слева справа
  modality: может должен, могут должны, можете должны, можно нужно
  number_word: два три четыре, пять шесть семь восемь девять десять двадцать сто,
    двух трех четырех пяти шести десяти, тысяч миллионов миллиардов
  unit: секунд минут часов дней недель месяцев лет, сантиметров метров километров,
    граммов килограммов тонн, рублей долларов евро, мм см км
  conjunction: и или а
zh:
  negation:
    drop: [['没(?=有)|不(?=[是会能要再可在应想需支允])|未(?!来)', ''], ['无法', 可以]]
    add: [['(?<![不但于可就还只])(?=是|需要|支持|允许)', 不]]
ja:
  negation:
    drop: [[ませんでした, ました], [ではありません, です], ['(?<!すみ)ません', ます], [ていない, ている]]
    add: [['ました(?=。)', ませんでした], ['ます(?=。|$)', ません], ['ている(?=。)', ていない]]
